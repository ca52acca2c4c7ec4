"""Export and import, which the command line and Python must do alike."""

import asyncio
import itertools
import os
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tensift
from tests.arrays import assert_same
from tests.e2e.wire import MIB, Caller, eventually, message
from tests.server_process import PROGRAMS, WITH_GPU

DTYPES = [np.dtype(code) for code in "?bhiqBHIQefdFD"] + [np.dtype(ml_dtypes.bfloat16)]


class ByPython:
    def __init__(self, client):
        self.client = client

    def export(self, path, prefix="", **metadata):
        self.client.export_file(path, prefix, metadata=metadata)

    def load(self, path, prefix="", **options):
        """Returns the names that it replaced."""
        return [old.name for old in self.client.import_file(path, prefix, **options).replaced]


class ByCommand(ByPython):
    def run(self, *words):
        where = ["--server", self.client.address, "--namespace", self.client.namespace]
        command = [PROGRAMS / "tensift", *where, "--retries", "0", *words]
        done = subprocess.run(command, text=True, capture_output=True, timeout=120)
        if done.returncode:
            raise tensift.Error(done.stderr)
        return done.stdout

    def export(self, path, prefix="", **metadata):
        flags = [f"--metadata={key}={text}" for key, text in metadata.items()]
        assert self.run("export", prefix, "-o", path, *flags).startswith("exported ")

    def load(self, path, prefix="", raw_dtype=None, **options):
        flags = [f"--{name.replace('_', '-')}" for name in options]
        flags += ["--dtype", raw_dtype] if raw_dtype else []
        *replaced, _ = self.run("import", path, "--prefix", prefix, *flags).splitlines()
        return [line.split(":")[0].split()[-1] for line in replaced]


@pytest.fixture(params=[ByPython, ByCommand])
def way(request):
    return request.param


def noise(dtype, shape):
    size = int(np.prod(shape)) * dtype.itemsize
    bytes_ = np.random.default_rng(size).integers(
        0, 2 if dtype.kind == "b" else 256, size, np.uint8
    )
    return bytes_.view(dtype).reshape(shape)


def contents(client, prefix=""):
    arrays = {it.name.removeprefix(prefix): client[it.name].numpy() for it in client.list(prefix)}
    return {name: (x.dtype, x.shape, x.tobytes()) for name, x in arrays.items()}


@pytest.mark.parametrize("suffix", [".safetensors", ".npz"])
@pytest.mark.parametrize("reader", [ByPython, ByCommand])
def test_every_dtype_shape_and_name_comes_back_bit_for_bit(client, tmp_path, way, reader, suffix):
    arrays = {f"m/{dtype}": noise(dtype, (3, 1)) for dtype in DTYPES}
    shapes = {
        'm/"é\\': (),
        "m/../up": (0, 2),
        "m/a.npy": (MIB // 4 + 1,),
        "m/a": (1,),
        "m/z/": (0,),
    }
    arrays |= {name: noise(np.dtype("f8"), shape) for name, shape in shapes.items()}
    client.execute(put=arrays | {"n": [1]})
    way(client).export(tmp_path / f"all{suffix}", "m/")
    assert [file.name for file in tmp_path.iterdir()] == [f"all{suffix}"]
    assert reader(client).load(tmp_path / f"all{suffix}", "back/") == []
    assert contents(client, "back/m/") == contents(client, "m/")
    assert len(client.list("back/")) == len(arrays)


def test_the_usual_libraries_open_an_export(client, tmp_path, way):
    arrays = {str(dtype): noise(dtype, (2, 3)) for dtype in DTYPES if dtype != np.complex128}
    client.execute(put=arrays)
    way(client).export(tmp_path / "a.safetensors")
    way(client).export(tmp_path / "a.npz")
    for loaded in (load_file(tmp_path / "a.safetensors"), dict(np.load(tmp_path / "a.npz"))):
        loaded["bfloat16"] = loaded["bfloat16"].view(ml_dtypes.bfloat16)
        assert loaded.keys() == arrays.keys()
        for name, x in arrays.items():
            assert (loaded[name].dtype, loaded[name].tobytes()) == (x.dtype, x.tobytes())


def test_a_checkpoint_of_many_requests_comes_back_as_the_same_file(client, tmp_path, way):
    weights = {f"layers.{i}.weight": noise(DTYPES[-1], (i % 7, 64)) for i in range(1100)}
    save_file(weights | {"positions": np.arange(3)}, tmp_path / "in.safetensors", {"format": "pt"})
    way(client).load(tmp_path / "in.safetensors")
    way(client).export(tmp_path / "out.safetensors", format="pt")
    assert (tmp_path / "out.safetensors").read_bytes() == (tmp_path / "in.safetensors").read_bytes()


def test_an_import_replaces_only_when_asked(client, tmp_path, way):
    np.savez_compressed(tmp_path / "f.npz", a=np.eye(2, dtype=">f4").T[::-1], b=[2], c=[3])
    client.execute(put={"b": [0], "c": [0]})
    before = client.list()
    with pytest.raises(tensift.Error, match=r"nothing was imported.* replace .b., .c.; .*replace"):
        way(client).load(tmp_path / "f.npz")
    assert way(client).load(tmp_path / "f.npz", dry_run=True) == ["b", "c"]
    assert client.list() == before
    assert way(client).load(tmp_path / "f.npz", replace=True) == ["b", "c"]
    assert_same(client["a"].numpy(), np.float32([[0, 1], [1, 0]]))
    assert client["c"].item() == 3


def test_raw_bytes_need_their_dtype(client, tmp_path, way):
    np.save(tmp_path / "w.npy", x := noise(DTYPES[-1], (4,)))
    with pytest.raises(tensift.Error, match=r"ambiguous.*bfloat16"):
        way(client).load(tmp_path / "w.npy")
    way(client).load(tmp_path / "w.npy", raw_dtype="bfloat16")
    assert contents(client) == {"w": (x.dtype, x.shape, x.tobytes())}


def test_a_bad_file_stores_nothing(client, tmp_path, way):
    many = {f"t{i:03}": np.full(4, i) for i in range(300)}
    save_file(many, tmp_path / "cut.safetensors")
    os.truncate(tmp_path / "cut.safetensors", (tmp_path / "cut.safetensors").stat().st_size - 1)
    save_file(many | {"z\n": np.ones(1)}, tmp_path / "name.safetensors")
    np.savez(tmp_path / "text.npz", **many, z=["word"])
    np.savez(tmp_path / "flipped.npz", **many, z=np.frombuffer(b"last one", np.uint8))
    flipped = (tmp_path / "flipped.npz").read_bytes().replace(b"last one", b"lost one")
    (tmp_path / "flipped.npz").write_bytes(flipped)
    zipfile.ZipFile(tmp_path / "empty.npz", "w").close()
    (tmp_path / "pointer.safetensors").write_text("version https://git-lfs.example/spec/v1\n")
    for name, words in {
        "cut.safetensors": "cut.safetensors: the file is truncated",
        "name.safetensors": "control character",
        "text.npz": "text.npz: member .z",
        "flipped.npz": "flipped.npz: member .z.*CRC",
        "empty.npz": "holds no tensors",
        "pointer.safetensors": "it is not a .npy, .npz or safetensors file",
    }.items():
        with pytest.raises(tensift.Error, match=words):
            way(client).load(tmp_path / name)
    assert client.list() == []


def test_a_refused_export_leaves_the_old_file(client, tmp_path, way):
    client.execute(put={"__metadata__": [1], "__MACOSX/a": [1]})
    (old := tmp_path / "a.safetensors").write_text("old")
    for path, prefix, words in [
        (old, "typo", 'no tensor whose name starts with "typo"'),
        (old, "", "reserves the name"),
        (tmp_path / "a.npz", "", "archivers reserve"),
        (tmp_path / "a.npy", "", "must end in .safetensors or .npz"),
        (tmp_path / "no/a.npz", "", "No such file.*no/a.npz|no/a.npz.*No such file"),
    ]:
        with pytest.raises((tensift.Error, OSError), match=words):
            way(client).export(path, prefix)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(old, "old")]
    os.mkfifo(tmp_path / "pipe.npz")
    with pytest.raises(tensift.Error, match="cannot replace a folder, a pipe"):
        way(client).export(tmp_path / "pipe.npz")


@pytest.mark.parametrize("suffix", [".safetensors", ".npz"])
def test_an_export_that_breaks_off_leaves_no_file(client, relay, tmp_path, way, suffix):
    client.put("t", np.zeros(8 * MIB, np.uint8))
    relay.cut_after = 4
    with pytest.raises(tensift.Error, match="broke"):
        way(tensift.Client(relay.address, namespace=client.namespace, retries=0)).export(
            tmp_path / f"a{suffix}"
        )
    assert list(tmp_path.iterdir()) == []


def test_an_export_starts_again_after_a_break(client, relay, tmp_path):
    client.put("t", x := noise(np.dtype("u1"), (8 * MIB,)))
    relay.cut_after = 4
    tensift.Client(relay.address, namespace=client.namespace).export_file(tmp_path / "a.npz")
    assert relay.take_methods() == ["ExportTensors"] * 2
    assert_same(np.load(tmp_path / "a.npz")["t"], x)


@pytest.mark.parametrize("program", ["python", "tensift"])
def test_a_killed_export_leaves_no_file(client, relay, tmp_path, program):
    client.put("t", np.zeros(16 * MIB, np.uint8))
    halfway, killed = threading.Event(), threading.Event()

    def stall(call, reply):
        if call.received > 8 * MIB:
            halfway.set()
            killed.wait(60)
        return reply

    relay.edit, where = stall, (relay.address, client.namespace, tmp_path / "a.npz")
    code = "import sys, tensift; _, a, n, p = sys.argv; tensift.Client(a, None, n).export_file(p)"
    options = itertools.chain(*zip(["--server", "--namespace", "-o"], where, strict=True))
    commands = {
        "python": [sys.executable, "-c", code, *where],
        "tensift": [PROGRAMS / "tensift", "export", *options],
    }
    with subprocess.Popen(commands[program]) as export:
        assert halfway.wait(60)
        export.kill()
    killed.set()
    assert list(tmp_path.iterdir()) == []


def test_an_export_keeps_the_link_and_the_mode_of_the_file_that_it_replaces(client, tmp_path, way):
    client.put("t", [1])
    (real := tmp_path / "real.npz").touch(0o600)
    (tmp_path / "link.npz").symlink_to(real)
    way(client).export(tmp_path / "link.npz")
    assert (real.stat().st_mode & 0o777, list(np.load(real))) == (0o600, ["t"])


@pytest.mark.parametrize("kind", ["durable", "in memory", "cuda"])
def test_an_export_under_transfers_on_a_full_store_keeps_their_sum(
    start_server, tmp_path, way, kind
):
    size = MIB // 8 if kind == "cuda" else 3 * MIB
    flags = {"durable": [], "in memory": ["--in-memory"], "cuda": ["--device", "cuda"]}[kind]
    server = start_server(
        *["--memory-limit", "64MiB", *flags],
        programs=WITH_GPU if kind == "cuda" else PROGRAMS,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    client = tensift.Client(server.address, retries=0)
    a, b = client.put("a", np.full(size, 10**6)), client.put("b", np.zeros(size, int))
    is_over = threading.Event()

    def transfer(index):
        while not is_over.is_set():
            client.execute(
                put={"a": a.setitem(index, a[index] - 1), "b": b.setitem(index, b[index] + 1)}
            )

    moved = set()

    def export():
        way(client).export(tmp_path / "out.safetensors")
        out = load_file(tmp_path / "out.safetensors")
        assert np.all(out["a"] + out["b"] == 10**6)
        moved.add(out["b"][0])
        return len(moved) >= 4

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(transfer, index) for index in (..., -1)]
        try:
            eventually(export, seconds=120)
        finally:
            is_over.set()
        assert [writer.result() for writer in writers] == [None, None]


def test_writers_go_on_while_nobody_reads_an_export(start_server):
    server = start_server("--memory-limit", "100MiB", "--device", "cpu")
    client = tensift.Client(server.address, retries=0)
    for name in "abc":
        client.put(name, np.ones(20 * MIB, np.uint8))
    request = message("ExportTensorsRequest").SerializeToString()
    with Caller(server.address) as caller:
        exports = [caller.open("ExportTensors", request, None) for _ in range(4)]
        assert all(next(export) for export in exports)
        assert "limit of 4 exports" in caller.refused("ExportTensors", request)[2]
        client["a"][...] = 0
        for name in "bcb":
            client.put(name, np.zeros(20 * MIB, np.uint8))
        parse = type(message("ExportTensorsResponse")).FromString
        for export in exports:
            assert sum(parse(part).chunk.data.count(1) for part in export) == 60 * MIB


def test_a_backup_restores_over_a_full_store_and_not_into_a_small_one(start_server, tmp_path, way):
    arrays = {name: noise(np.dtype("u1"), (6 * MIB,)) for name in "abcdefgh"}
    save_file(arrays, tmp_path / "backup.safetensors")
    client = tensift.Client(start_server("--memory-limit", "64MiB").address)
    way(client).load(tmp_path / "backup.safetensors")
    assert way(client).load(tmp_path / "backup.safetensors", replace=True) == list(arrays)
    with pytest.raises(tensift.Error, match=r"nothing was imported.*--store-limit"):
        way(client).load(tmp_path / "backup.safetensors", "second/")
    assert list(client) == list(arrays)


def test_a_restore_that_fits_lands_and_one_that_does_not_never_begins(start_server, tmp_path, way):
    def backup(**mebibytes):
        np.savez(tmp_path / "f.npz", **{k: np.ones(n * MIB, "u1") for k, n in mebibytes.items()})
        return tmp_path / "f.npz"

    client = tensift.Client(start_server("--memory-limit", "64MiB", "--device", "cpu").address)
    way(client).load(backup(a=1, b=35, z=10))
    way(client).load(backup(a=10, z=1), replace=True)
    before = client.list()
    assert [it.size_bytes // MIB for it in before] == [10, 35, 1]
    for options in ({"dry_run": True}, {"replace": True}):
        with pytest.raises(tensift.Error, match=r"nothing was imported: replacing .b. takes"):
            way(client).load(backup(a=10, b=35, z=1), **options)
    assert client.list() == before


def test_a_backup_does_not_pass_over_a_damaged_tensor(start_server, tmp_path, way):
    with tensift.Client(
        (server := start_server("--data-dir", tmp_path / "data")).address
    ) as client:
        client.put("sound", [1])
        client.put("damaged", [2]).save()
        way(client).export(tmp_path / "backup.npz")
    server.stop()
    os.truncate(next(tmp_path.glob("data/*.safetensors")), 10)
    client = tensift.Client(start_server("--data-dir", tmp_path / "data").address)
    with pytest.raises(tensift.Error, match=r'"damaged".* is damaged'):
        way(client).export(tmp_path / "backup.npz")
    way(client).export(tmp_path / "sound.npz", "s")
    way(client).load(tmp_path / "backup.npz", replace=True)
    assert client["damaged"].item() == 2


def test_under_asyncio_and_beside_a_kept_expression(client, tmp_path):
    async def main():
        async with tensift.AsyncClient(client.address, namespace=client.namespace) as c:
            t = await c.put("t", [1, 2])
            assert [it.name for it in await c.export_file(tmp_path / "t.npz")] == ["t"]
            await t.write(0, 5)
            doubled = t * 2
            assert (await c.import_file(tmp_path / "t.npz", replace=True)).names == ("t",)
            return (await t.numpy()).tolist(), (await doubled.numpy()).tolist()

    assert asyncio.run(main()) == ([1, 2], [10, 4])
