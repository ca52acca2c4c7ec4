"""Resident tensors on the wire and on disk."""

import random
import resource
import threading
import time

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tensift
from tensift._wire import message_class
from tests.e2e.wire import MIB, Caller, chunk, eventually, message, program

DTYPES = [np.dtype(code) for code in "?bhiqBHIQefdFD"] + [np.dtype(ml_dtypes.bfloat16)]


@pytest.fixture
def restart(start_server, tmp_path):
    """Starts a server on one data folder, and gives it a `client`."""

    def start(*flags):
        server = start_server("--data-dir", tmp_path / "data", *flags)
        server.client = tensift.Client(server.address, retries=0)
        return server

    return start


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


def test_saving_needs_a_data_folder(server):
    with tensift.Client(server.address) as client, pytest.raises(OSError, match="--data-dir"):
        client.save("anything")


def test_every_dtype_survives_a_crash(restart):
    server = restart()
    arrays = {f"../{dtype}": np.arange(6).reshape(2, 3).astype(dtype) for dtype in DTYPES}
    for name, array in arrays.items():
        server.client.put(name, array).save()
    server.client.put("unsaved", [1])
    before = [tensor for tensor in server.client.list() if tensor.name in arrays]
    server.kill()

    client = restart().client
    assert list(client.list()) == before
    for name, array in arrays.items():
        np.testing.assert_array_equal(client[name].numpy(), array, strict=True)
    client.put("new", [1])
    assert client.describe("new").version > max(tensor.version for tensor in before)


@pytest.mark.parametrize(("end", "value"), [("stop", 2), ("kill", 1)])
def test_only_a_clean_stop_saves_changes(restart, tmp_path, end, value):
    server = restart()
    t = server.client.put("t", [1])
    t.save()
    t[0] = 2
    changed = server.client.describe("t")
    assert changed.saved_version < changed.version
    getattr(server, end)()
    (file,) = (tmp_path / "data").rglob("*.safetensors")
    assert [array.tolist() for array in load_file(file).values()] == [[value]]
    assert restart().client["t"].numpy().tolist() == [value]


def test_deleted_and_expired_tensors_stay_gone(restart):
    server = restart()
    client = server.client
    for name in ("deleted", "expired"):
        client.put(name, [1]).save()
    with pytest.raises(tensift.VersionMismatchError):
        client.delete("deleted", if_version=1)
    client.delete("deleted")
    client.put("expired", [2], ttl=0.001)
    eventually(lambda: client.info().devices[0].store_used_bytes == 0)
    server.kill()
    assert not restart().client.list()


def test_one_server_owns_the_folder(restart):
    restart()
    with pytest.raises(RuntimeError, match="--data-dir"):
        restart()


def test_a_server_too_small_for_its_saved_tensors_does_not_start(restart):
    server = restart()
    server.client.put("t", np.zeros(MIB)).save()
    server.stop()
    with pytest.raises(RuntimeError, match="--memory-limit"):
        restart("--memory-limit", "4MiB")


def test_saved_tensors_come_back_even_past_the_store_limit(restart):
    server = restart()
    server.client.put("t", np.zeros(MIB)).save()
    server.stop()
    client = restart("--store-limit", "1MiB").client
    client["t"][0] = 1
    with pytest.raises(MemoryError, match="--store-limit"):
        client.put("u", [1])
    assert client["t"][:2].numpy().tolist() == [1, 0]


def test_a_tensor_inherits_nothing_from_an_expired_one(restart):
    server = restart()
    server.client.put("t", [1]).save()
    server.client.put("t", [2], ttl=0.001)
    time.sleep(0.002)
    server.client.put("t", [3])
    assert server.client.describe("t").saved_version is None
    server.stop()
    assert not restart().client.list()


def test_an_import_that_a_saved_tensor_hides_takes_no_memory(restart, tmp_path):
    (tmp_path / "import").mkdir()
    np.save(tmp_path / "import" / "w.npy", np.zeros(MIB))
    flags = "--import-dir", tmp_path / "import", "--memory-limit", "12MiB"
    server = restart(*flags)
    server.client["w"][0] = 1
    server.client.save("w")
    server.stop()
    assert restart(*flags).client["w"][0].item() == 1


def test_the_data_folder_is_not_imported(restart, tmp_path):
    with pytest.raises(RuntimeError, match="outside --import-dir"):
        restart("--import-dir", tmp_path)


def test_a_failed_save_leaves_the_last_one(restart):
    server = restart()
    server.client.put("t", [1]).save()
    saved = server.client.describe("t").saved_version
    server.client.put("t", np.zeros(MIB))
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
    with pytest.raises(tensift.StorageError, match="too large"):
        server.client.save("t")
    assert server.client.describe("t").saved_version == saved
    assert server.stop() == 1
    assert restart().client["t"].numpy().tolist() == [1]


def test_imports_files_and_reports_a_damaged_one(restart, tmp_path):
    folder = tmp_path / "import"
    folder.mkdir()
    save_file({"w": np.ones(2)}, folder / "model.safetensors")
    np.save(folder / "scan.npy", np.arange(3))
    (folder / "broken.npy").write_bytes(b"\x93NUMPY")
    before = {file: file.read_bytes() for file in folder.iterdir()}

    server = restart("--import-dir", folder)
    assert [tensor.name for tensor in server.client.list()] == ["model/w", "scan"]
    assert "broken.npy" in server.log()
    server.client.put("scan", [7]).save()
    server.stop()
    assert restart("--import-dir", folder).client["scan"].numpy().tolist() == [7]
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize("kills", [4, pytest.param(200, marks=pytest.mark.full)])
def test_a_kill_while_saving_leaves_the_old_or_the_new_version(restart, kills):
    """Each tensor holds a counter, which goes up by one before each save."""
    acknowledged = dict.fromkeys("ab", 0)

    def count_up(client, name):
        t = client[name]
        try:
            while True:
                t[...] = acknowledged[name] + 1
                t.save()
                acknowledged[name] += 1
        except tensift.UnreachableError:
            return

    server = restart()
    for name in acknowledged:
        server.client.put(name, np.zeros(MIB // 4, np.int64)).save()
    moments = random.Random(0)
    for _ in range(kills):
        savers = [threading.Thread(target=count_up, args=(server.client, n)) for n in acknowledged]
        for saver in savers:
            saver.start()
        time.sleep(moments.uniform(0.01, 0.1))
        server.kill()
        for saver in savers:
            saver.join()
        server.client.close()

        server = restart()
        for name, last in acknowledged.items():
            (value,) = np.unique(server.client[name].numpy())
            assert value in (last, last + 1)
            acknowledged[name] = int(value)
    assert all(acknowledged.values())
