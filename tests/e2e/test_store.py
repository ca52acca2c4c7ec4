"""Resident tensors on the wire."""

import tensift
from tensift._wire import message_class
from tests.e2e.wire import MIB, Caller, chunk, eventually, message, program


def test_lists_by_prefix_in_pages(server):
    with tensift.Client(server.address, namespace="pages") as client:
        for name in ["a", "b/1", "b/2", "b/3", "b/4", "c"]:
            client.put(name, [0])
    pages, token = [], ""
    with Caller(server.address) as caller:
        while token or not pages:
            fields = {"namespace": "pages", "prefix": "b/", "page_size": 2, "page_token": token}
            request = message("ListTensorsRequest", **fields).SerializeToString()
            page = message_class("ListTensorsResponse").FromString(
                *caller.call("ListTensors", request)
            )
            pages.append([tensor.name for tensor in page.tensors])
            token = page.next_page_token
    assert pages == [["b/1", "b/2"], ["b/3", "b/4"]]


def test_an_upload_that_breaks_off_stores_nothing(start_server):
    server = start_server()
    inputs = {"x": {"dtype": "DTYPE_UINT8", "shape": [4]}}
    parts = (
        program(inputs=inputs, steps=[{"store": {"name": "t", "value": "x"}}]),
        chunk("x", b"ab"),
    )
    with Caller(server.address) as caller, tensift.Client(server.address) as client:
        assert caller.refused("ExecuteBidi", *parts)[1] == "INVALID_TENSOR"
        call = caller.open("ExecuteBidi", *parts)
        eventually(lambda: caller.memory_used() > 0)
        call.cancel()
        eventually(lambda: caller.memory_used() == 0)
        assert not client.list()


def test_a_reply_that_is_too_large_stores_nothing(start_server):
    full = {"full": {"shape": [5 * MIB], "value": {"scalar": {"bool_value": True}}}}
    steps = [full, {"store": {"name": "t", "value": "result"}}]
    request = message("ExecuteRequest", steps=steps, outputs=[{"name": "result"}])
    server = start_server()
    with Caller(server.address) as caller, tensift.Client(server.address) as client:
        assert caller.refused("Execute", request.SerializeToString())[1] == "REPLY_TOO_LARGE"
        assert client.info().devices[0].store_used_bytes == 0


def test_the_entries_of_kept_values_count_towards_a_replys_size(start_server):
    server = start_server()
    names = [f"{i:0200}" for i in range(64)]
    request = message(
        "ExecuteRequest",
        inputs={
            name: {"dtype": "DTYPE_INT64", "shape": [600], "ints": [0] * 600} for name in names
        },
        steps=[
            {"full": {"shape": [4 * MIB - 24_000], "value": {"scalar": {"bool_value": True}}}},
            {"store": {"name": "t", "value": names[0]}},
        ],
        outputs=[{"name": "result"}, *({"name": name, "keep": "KEEP_IF_ROOM"} for name in names)],
    )
    with Caller(server.address) as caller, tensift.Client(server.address) as client:
        assert caller.refused("Execute", request.SerializeToString())[1] == "REPLY_TOO_LARGE"
        assert list(client) == []
