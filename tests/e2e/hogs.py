"""Requests that take all that they can, and ways to see what has become of them."""

import time

import numpy as np

from tests.e2e.wire import eventually, message


def request(steps, **fields):
    return message("ExecuteRequest", steps=steps, **fields).SerializeToString()


def put_for_scans(client, name="t", size=1 << 22):
    """A tensor of which `scan` takes hours, at the default size."""
    x = np.zeros(size, "int8")
    x[-1] = 2
    return client.put(name, x)


def scan(name="t", **fields):
    """A broadcast select, which looks at a position for each pair of the tensor's elements."""
    steps = [
        {"name": "t", "load": {"name": name}},
        {"name": "column", "reshape": {"x": "t", "shape": [-1, 1]}},
        {"name": "mask", "cast": {"x": "t", "dtype": "DTYPE_BOOL"}},
        {"masked_select": {"x": "column", "mask": "mask"}},
    ]
    return request(steps, **fields)


def set_first(value, name="t", **fields):
    number = {"scalar": {"int_value": value}}
    steps = [
        {"name": "t", "load": {"name": name}},
        {"name": "new", "setitem": {"x": "t", "index": [{"integer": 0}], "value": number}},
        {"store": {"name": name, "value": "new"}},
    ]
    return request(steps, **fields)


def listed(client, count=1, **fields):
    """Waits until the server lists just so many requests with those fields, and returns them."""
    found = []

    def are_there():
        found[:] = (
            each
            for each in client.requests()
            if all(getattr(each, name) == value for name, value in fields.items())
        )
        return len(found) == count

    eventually(are_there)
    return found


def start_scan(caller, client, name="t", **options):
    """Returns once the scan, which is the only one, has its claim on the tensor."""
    call = caller.open("ExecuteStream", scan(name, namespace=client.namespace), None, **options)

    def is_running():
        return any(
            each.memory_bytes > 0 and each.tensors == (name,) and not each.waits_for
            for each in client.requests()
        )

    # It is also listed so for a moment before it queues for a worker, and before it claims.
    eventually(is_running)
    time.sleep(0.1)
    eventually(is_running)
    return call
