"""What a server has answered is there after a stop or a kill."""

import contextlib
import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tensift
import tensift.dask
from tests.e2e.wire import MIB, eventually
from tests.server_process import PROGRAMS, WITH_GPU

DTYPES = [np.dtype(code) for code in "?bhiqBHIQefdFD"] + [np.dtype(ml_dtypes.bfloat16)]

# Each takes another way to the disk. `t` is a little over 2 MiB, which is three pieces.
WRITES = """
t += 1
t[...] = 3
t[5] = row
t[:] = row
t[::-1] += row
t[:, 2] *= 2
t[3:, ::-2, 1:] = -t[3:, ::-2, 1:]
t[1:] += t[:-1]
t[t > 900] = 0
t[t == 77] = 1
t[t > 500] += 1
t[t == 78] *= 2
t[t[:, 0, 0] > 500] = row
t[t[:, 0, 0] == 79] += 1
t[:, row[:, 0] > 3] -= 5
t[:, :, row[0] > 1] = 9
t[mask] = np.arange(mask.sum())
t[mask[:, 0, 0]] = x[mask[:, 0, 0]] * 2
t[rows] = x[: len(rows)]
t[rows, :, 1] = 4
t[:, [3, 0, 3]] = x[:, :3]
t[rows.reshape(2, -1), 1, [[0], [2]]] = rows.reshape(2, -1)
""".strip().splitlines()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_every_dtype_survives(restart, end):
    server = restart()
    arrays = {f"../{dtype}": np.arange(6).reshape(2, 3).astype(dtype) for dtype in DTYPES}
    for name, array in arrays.items():
        server.client.put(name, array)
    assert server.client.put("scratch", [1], transient=True).describe().saved_version is None
    before = [tensor for tensor in server.client.list() if tensor.name in arrays]
    assert all(tensor.saved_version == tensor.version for tensor in before)
    getattr(server, end)()

    client = restart().client
    assert list(client.list()) == before
    for name, array in arrays.items():
        np.testing.assert_array_equal(client[name].numpy(), array, strict=True)
    client.put("new", [1])
    assert client.describe("new").version > max(tensor.version for tensor in before)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_kind_of_write_is_replayed_and_folded(restart, tmp_path, device):
    options = {"programs": WITH_GPU if device == "cuda" else PROGRAMS}
    random = np.random.default_rng(0)
    x = random.integers(0, 1000, (14_000, 5, 4))
    names = {
        "np": np,
        "x": x,
        "row": np.arange(20).reshape(5, 4),
        "mask": random.random(x.shape) < 0.6,
    }
    names["rows"] = random.integers(0, len(x), 9000)
    expected = {write: x.copy() for write in WRITES}
    server = restart("--device", device, **options)
    for write in WRITES:
        exec(write, names | {"t": server.client.put(write, x)})
        exec(write, names | {"t": expected[write]})
    before = list(server.client.list())
    server.kill()

    client = restart("--device", device, **options).client
    assert list(client.list()) == before
    assert {tensor.device[:4] for tensor in before} == {device}
    for write in WRITES:
        assert np.array_equal(client[write].numpy(), expected[write]), write
        client.save(write)
    saved = {
        k: v for file in tmp_path.glob("data/*.safetensors") for k, v in load_file(file).items()
    }
    assert [write for write in WRITES if not np.array_equal(saved[write], expected[write])] == []


def test_a_tensor_comes_back_on_the_cpu_if_its_gpu_is_gone(restart):
    server = restart("--device", "cuda", programs=WITH_GPU)
    assert server.client.put("t", [1, 2]).describe().device.startswith("cuda")
    server.kill()
    assert restart("--device", "cpu").client["t"].numpy().tolist() == [1, 2]


def test_a_large_write_is_durable_with_no_copy_and_beside_reads(restart):
    flags = "--device", "cpu", "--memory-limit", "512MiB"
    server = restart(*flags)
    t = server.client.put(
        "t", server.client.lazy(np.zeros((300, 1), np.int32)) + np.arange(MIB // 4, dtype=np.int32)
    )
    seen = []
    with ThreadPoolExecutor() as pool:
        write = pool.submit(exec, "t += 1", {"t": t})
        while not write.done():
            seen.append(tuple(t[::299, 0].numpy()))
        write.result()
    assert set(seen) <= {(0, 0), (1, 1)}
    assert seen.count((0, 0)) > 3
    assert server.peak_resident_bytes() < 450 * MIB
    server.kill()
    t = restart(*flags).client["t"]
    assert (t != np.arange(1, MIB // 4 + 1, dtype=np.int32)).count_nonzero().item() == 0


def test_deletes_and_changes_of_expiry_survive(restart):
    server = restart()
    client = server.client
    for name in ("deleted", "expired", "limited"):
        client.put(name, [1]).save()
    with pytest.raises(tensift.VersionMismatchError):
        client.delete("deleted", if_version=1)
    client.delete("deleted")
    client.put("expired", [2], ttl=0.001)
    client.put("limited", client["limited"], ttl=1000)
    client.put("renewed", client.put("renewed", [1], ttl=1000), ttl=float("inf"))
    time.sleep(0.002)
    server.kill()
    found = {tensor.name: tensor.ttl for tensor in restart().client.list()}
    assert found == {"limited": pytest.approx(1000, abs=100), "renewed": float("inf")}


def test_a_tensor_inherits_nothing_from_an_expired_one(restart):
    server = restart()
    server.client.put("t", [1]).save()
    server.client.put("t", [2], ttl=0.001)
    time.sleep(0.002)
    server.client.put("t", [3])
    server.kill()
    t = restart().client["t"]
    assert (t.numpy().tolist(), t.describe().ttl) == ([3], float("inf"))


def test_a_put_over_a_transient_tensor_is_durable_though_an_expression_of_it_lives(restart):
    server = restart()
    positive = server.client.put("t", [0, 5], transient=True) > 0
    server.client.put("t", [1, 2])
    assert positive.numpy().tolist() == [False, True]
    server.kill()
    assert restart().client["t"].numpy().tolist() == [1, 2]


def test_one_server_owns_the_folder(restart):
    restart()
    with pytest.raises(RuntimeError, match=r"--data-dir.*another server is using it"):
        restart()


def test_a_server_too_small_for_its_tensors_does_not_start(restart):
    server = restart()
    server.client.put("t", np.zeros(MIB))
    server.stop()
    with pytest.raises(RuntimeError, match=r"take 8 MiB in all.*--memory-limit"):
        restart("--memory-limit", "4MiB")
    assert list(restart().client) == ["t"]


def test_tensors_come_back_even_past_the_store_limit(restart):
    server = restart()
    server.client.put("t", np.zeros(MIB))
    server.stop()
    client = restart("--store-limit", "1MiB").client
    client["t"][0] = 1
    with pytest.raises(MemoryError, match="--store-limit"):
        client.put("u", [1])
    assert client["t"][:2].numpy().tolist() == [1, 0]


def test_a_refused_write_leaves_the_last_one(restart):
    server = restart()
    server.client.put("t", [1])
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
    with pytest.raises(tensift.StorageError, match=r"data folder.*too large") as refused:
        server.client.put("t", np.zeros(MIB))
    assert refused.value.reason == "DISK_FULL"
    assert server.client["t"].numpy().tolist() == [1]
    assert server.stop() == 0
    assert restart().client["t"].numpy().tolist() == [1]


@pytest.fixture
def imports(tmp_path):
    (tmp_path / "import").mkdir()
    return tmp_path / "import"


def test_a_write_makes_an_imported_tensor_durable_until_it_is_deleted(restart, imports):
    """There is room for it once only."""
    np.save(imports / "w.npy", np.zeros(MIB))
    flags = "--import-dir", imports, "--memory-limit", "12MiB"
    server = restart(*flags)
    assert server.client.describe("w").saved_version is None
    server.client["w"][0] = 1
    server.kill()
    server = restart(*flags)
    assert server.client["w"][:2].numpy().tolist() == [1, 0]
    assert "not imported: the data folder has its own tensor" in server.log()
    del server.client["w"]
    server.kill()
    assert restart(*flags).client["w"][0].item() == 0


def test_a_server_starts_again_though_a_write_took_the_room_of_an_import(restart, imports):
    np.save(imports / "w.npy", np.zeros(MIB))
    flags = "--import-dir", imports, "--memory-limit", "14MiB"
    server = restart(*flags)
    del server.client["w"]
    server.client.put("mine", server.client.lazy(np.zeros((1024, 1))) + np.ones(1024))
    assert server.stop() == 0
    server = restart(*flags)
    assert list(server.client) == ["mine"]
    assert "not loaded" in server.log()


def test_the_data_folder_is_not_imported(restart, tmp_path):
    with pytest.raises(RuntimeError, match="outside --import-dir"):
        restart("--import-dir", tmp_path)


def test_imports_files_and_reports_a_damaged_one(restart, imports):
    save_file({"w": np.ones(2)}, imports / "model.safetensors")
    np.save(imports / "scan.npy", np.arange(3))
    (imports / "broken.npy").write_bytes(b"\x93NUMPY")
    before = {file: file.read_bytes() for file in imports.iterdir()}

    server = restart("--import-dir", imports)
    assert [tensor.name for tensor in server.client.list()] == ["model/w", "scan"]
    assert "broken.npy" in server.log()
    server.client.put("scan", [7])
    server.stop()
    assert restart("--import-dir", imports).client["scan"].numpy().tolist() == [7]
    assert {file: file.read_bytes() for file in imports.iterdir()} == before


def test_a_dask_array_is_as_durable_as_its_blocks(restart):
    server = restart()
    x = np.arange(12).reshape(6, 2)
    old = tensift.dask.put("d", x, [server.address], rows_per_block=2)
    d = tensift.dask.put("d", old + 1, [server.address])
    d[d > 10] = 0
    tensift.dask.put("scratch", x, [server.address], transient=True)
    server.kill()
    server = restart()
    np.testing.assert_array_equal(
        tensift.dask.open("d", [server.address]), np.where(x > 9, 0, x + 1)
    )
    assert len(server.client.list()) == 3


def test_expired_tensors_leave_the_disk(restart, tmp_path):
    client = restart().client
    client.put("t", np.zeros(MIB), ttl=0.3)
    eventually(lambda: sum(file.stat().st_size for file in tmp_path.glob("data/*")) < MIB)


@pytest.mark.parametrize("kills", [5, pytest.param(200, marks=pytest.mark.full)])
def test_kills_under_concurrent_writers_lose_and_split_nothing(restart, kills):
    """Each writer moves one from `a` to `b` in a column of its own, in a way of its own."""
    columns = [np.s_[0, 0], np.s_[0, 1], np.s_[1:, 2], np.s_[:, 3]]
    acknowledged = [0] * len(columns)
    seen = [0] * len(columns)

    def transfer(client, writer):
        a, b, at = client.resident("a"), client.resident("b"), columns[writer]
        client.execute(put={"a": a.setitem(at, a[at] - 1), "b": b.setitem(at, b[at] + 1)})
        acknowledged[writer] += 1

    def read(client):
        seen[:] = client["b"][[0, 0, 1, 0], range(4)].numpy().tolist()

    def rewrite(client):
        client.put("a", client["a"][::-1][::-1] * 1)
        client.save("b")

    def until_killed(work, *arguments):
        with contextlib.suppress(tensift.UnreachableError):
            while True:
                work(*arguments)

    server = restart()
    server.client.execute(put={name: np.zeros((20_000, 4), np.int64) for name in "ab"})
    moments = random.Random(0)
    for _ in range(kills):
        jobs = [(transfer, server.client, writer) for writer in range(len(columns))]
        jobs += [(read, server.client), (rewrite, server.client)]
        with ThreadPoolExecutor(len(jobs)) as pool:
            callers = [pool.submit(until_killed, *job) for job in jobs]
            time.sleep(moments.uniform(0.02, 0.3))
            server.kill()
        for caller in callers:
            caller.result()
        server.client.close()

        server = restart()
        assert "warning" not in server.log()
        a, b = server.client["a"].numpy(), server.client["b"].numpy()
        assert not (a + b).any()
        for writer, at in enumerate(columns):
            (count,) = np.unique(b[at])
            assert max(acknowledged[writer], seen[writer]) <= count <= acknowledged[writer] + 1
            acknowledged[writer] = int(count)
    assert all(acknowledged)
