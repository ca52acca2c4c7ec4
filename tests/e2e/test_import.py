"""The names that --import-dir gives, and the room that they take."""

import io
import json
import os

import numpy as np
import pytest
from safetensors.numpy import save_file

import tensift
from tests.e2e.wire import MIB

FIRST, SECOND = "model-00001-of-00002", "model-00002-of-00002"


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "import").mkdir()
    return path


@pytest.fixture
def serve(start_server, folder, tmp_path):
    """Starts a server on the folder, and gives it a `client`."""

    def start(*flags):
        server = start_server("--import-dir", folder, "--data-dir", tmp_path / "data", *flags)
        server.client = tensift.Client(server.address, retries=0, timeout=60)
        return server

    return start


def write_index(path, **shards):
    weight_map = {name: f"{shard}.safetensors" for name, shard in shards.items()}
    path.write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": weight_map}))


@pytest.fixture
def checkpoint(folder):
    """Two shards of 4 MiB: `w` is all ones, and `b` all twos."""
    save_file({"w": np.full(4 * MIB, 1, "uint8")}, folder / f"{FIRST}.safetensors")
    save_file({"b": np.full(4 * MIB, 2, "uint8")}, folder / f"{SECOND}.safetensors")
    write_index(folder / "model.safetensors.index.json", w=FIRST, b=SECOND)


def firsts(client):
    return {name: client[name][0].item() for name in client}


def stored(client):
    return client.info().devices[0].store_used_bytes


@pytest.mark.usefixtures("checkpoint")
def test_a_sharded_member_has_two_names_and_takes_room_once(serve):
    server = serve("--store-limit", "8MiB", "--memory-limit", "12MiB")
    client = server.client
    assert firsts(client) == {f"{FIRST}/w": 1, f"{SECOND}/b": 2, "model/w": 1, "model/b": 2}
    assert "not loaded" not in server.log()
    assert len({tensor.version for tensor in client.list()}) == 4
    left = []
    for name in (f"{FIRST}/w", "model/b", "model/w", f"{SECOND}/b"):
        left.append(stored(client))
        client.delete(name)
    assert [*left, stored(client)] == [8 * MIB, 8 * MIB, 8 * MIB, 4 * MIB, 0]


@pytest.mark.usefixtures("checkpoint")
def test_a_deleted_name_that_is_kept_takes_no_more_room(serve):
    client = serve("--store-limit", "8MiB", "--memory-limit", "12MiB").client
    kept = client[f"{FIRST}/w"].reshape(2, -1)
    client.delete(f"{FIRST}/w")
    assert stored(client) == 8 * MIB
    client.delete("model/w")
    assert (stored(client), kept[1, 0].item()) == (8 * MIB, 1)
    del kept
    assert stored(client) == 4 * MIB


@pytest.mark.usefixtures("checkpoint")
def test_a_write_changes_one_name_and_needs_room_for_it(serve):
    client = serve("--store-limit", "13MiB").client
    client["model/w"][0] = 7
    assert stored(client) == 12 * MIB
    with pytest.raises(MemoryError, match="--store-limit"):
        client[f"{SECOND}/b"][0] = 8
    assert firsts(client) == {f"{FIRST}/w": 1, f"{SECOND}/b": 2, "model/w": 7, "model/b": 2}

    client.delete("model/b")
    client[f"{SECOND}/b"][0] = 8
    client[f"{FIRST}/w"][0] = 9
    assert firsts(client) == {f"{FIRST}/w": 9, f"{SECOND}/b": 8, "model/w": 7}
    assert stored(client) == 12 * MIB


@pytest.mark.usefixtures("checkpoint")
def test_a_saved_tensor_hides_only_its_own_name(serve):
    with serve() as server:
        server.client[f"{FIRST}/w"][0] = 7
        server.client.save(f"{FIRST}/w")
    saved = {f"{FIRST}/w": 7, f"{SECOND}/b": 2, "model/b": 2}
    with serve("--store-limit", "8MiB") as server:
        assert firsts(server.client) == saved
        assert "model/w" in server.log()
    with serve() as server:
        assert firsts(server.client) == saved | {"model/w": 1}
        server.client.put("model/b", [8]).save()
    assert firsts(serve().client) == saved | {"model/w": 1, "model/b": 8}


def test_an_index_names_what_it_can(serve, folder):
    (sub := folder / "sub").mkdir()
    save_file({"w": np.array([1]), "unlisted": np.array([2])}, sub / "s.safetensors")
    save_file({"w": np.array([3])}, sub / "whole.safetensors")
    save_file({"x": np.array([4])}, folder.parent / "outside.safetensors")
    write_index(sub / "m.safetensors.index.json", w="s", absent="s", y="gone", z="gone")
    write_index(sub / "m.safetensors.index.fp16.json", w="./s", x="../../outside")
    write_index(sub / "whole.safetensors.index.json", w="whole")
    (sub / "cut.safetensors.index.json").write_text('{"weight_map": {')
    (sub / "odd.safetensors.index.json").write_text('{"weight_map": {"w": 1}}')

    server = serve()
    names = {"s/w": 1, "s/unlisted": 2, "whole/w": 3, "m/w": 1, "m.fp16/w": 1}
    assert firsts(server.client) == {f"sub/{name}": first for name, first in names.items()}
    causes = ["absent", "gone.safetensors", "outside.safetensors", "stops being JSON", "weight_map"]
    assert [server.log().count(cause) for cause in causes] == [1] * 5
    assert server.log().count("not loaded") == 5


def test_a_name_that_is_not_utf8_is_reported_and_passed_over(serve, folder):
    latin1 = os.fsdecode(b"caf\xe9")
    np.save(folder / "café.npy", [1])
    np.save(folder / f"{latin1}.npy", np.zeros(2 * MIB))  # It would not fit.
    (folder / latin1).mkdir()
    np.save(folder / latin1 / "x.npy", [3])
    (folder / f"{latin1}-damaged.npz").write_text("text")
    # An archive marks "€" as UTF-8, and leaves a name in ASCII unmarked, which means code page 437.
    for file, name, raw in [("marked", "€uro", b"\xed\xa0\x80uro"), ("z", "old?", b"old\x82")]:
        np.savez(zipped := io.BytesIO(), good=[4], **{name: [4]})
        (folder / f"{file}.npz").write_bytes(zipped.getvalue().replace(name.encode(), raw))

    server = serve("--memory-limit", "12MiB")
    assert firsts(server.client) == {"café": 1, "z/good": 4, "z/oldé": 4}
    assert server.log().count("is not UTF-8") == 2
    assert server.log().count("xe9") == 3
    assert "marked.npz" in server.log()
