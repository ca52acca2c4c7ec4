"""A bare gRPC caller, which sends what the real clients never would."""

import queue
import time

import grpc
from google.protobuf import json_format

from tensift._wire import message_class

MIB = 1 << 20
SELECT = [{"masked_select": {"x": "x", "mask": "m"}}]


def message(kind, **fields):
    return json_format.ParseDict(fields, message_class(kind)())


def program(**fields):
    return message("ExecuteBidiRequest", program=fields).SerializeToString()


def chunk(name, data):
    return message_class("ExecuteBidiRequest")(
        chunk={"name": name, "data": data}
    ).SerializeToString()


def echo(size):
    """The first message of an upload of `size` bytes, to be sent straight back."""
    return program(inputs={"x": {"dtype": "DTYPE_UINT8", "shape": [size]}}, outputs=[{"name": "x"}])


def refusal(error):
    return error.code(), dict(error.trailing_metadata()).get("tensift-reason"), error.details()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


class Caller:
    """One connection, over which every method takes and yields serialised messages."""

    def __init__(self, address, token=None, credentials=None):
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]
        if credentials:
            self.channel = grpc.secure_channel(address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(address, options)
        self._headers = [("authorization", f"Bearer {token}")] if token else []
        self._calls = []  # gRPC cancels one that nobody holds.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()
        for call in self._calls:
            call.send(None)

    def open(self, method, *first, service="tensift.v1.TensorService", timeout=60, headers=()):
        """Starts a call. Its `send` takes more messages, and None to close the sending side."""
        outbox = queue.SimpleQueue()
        for request in first:
            outbox.put(request)
        stub = self.channel.stream_stream(f"/{service}/{method}")
        call = stub(iter(outbox.get, None), timeout=timeout, metadata=[*self._headers, *headers])
        call.send = outbox.put
        self._calls.append(call)
        return call

    def call(self, method, *requests, **options):
        return list(self.open(method, *requests, None, **options))

    def refused(self, method, *requests, **options):
        try:
            self.call(method, *requests, **options)
        except grpc.RpcError as error:
            return refusal(error)
        raise AssertionError("the call succeeded")

    def memory_used(self):
        (info,) = self.call("GetServerInfo", b"")
        return message_class("GetServerInfoResponse").FromString(info).devices[0].memory_used_bytes
