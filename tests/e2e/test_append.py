"""Appends from many callers, through kills, and to a tensor that fills the memory."""

import contextlib
import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tensift
from tests.arrays import assert_same
from tests.e2e.wire import MIB
from tests.server_process import PROGRAMS, WITH_GPU

APPENDERS = 16


def batch(tag):
    """Rows that tell their batch, its size and their place in it. Some need a file on the disk."""
    size = 7000 if tag % 29 == 0 else 1 + tag % 7
    return np.stack([np.full(size, tag), np.full(size, size), np.arange(size)], axis=1)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_sixteen_appenders_lose_no_row_and_split_none(restart, request, device):
    kills = 40 if request.config.getoption("--full") else 3
    programs = WITH_GPU if device == "cuda" else PROGRAMS
    tags, landed = itertools.count(), {}

    def append_until_killed(client):
        with contextlib.suppress(tensift.UnreachableError):
            for tag in tags:
                rows = batch(tag)
                where = client.execute(append={"rows": rows, "tags": rows[:, 0]}).appended
                assert where["rows"] == where["tags"]
                landed[tag] = where["rows"]

    server = restart("--device", device, programs=programs)
    server.client.execute(put={"rows": np.empty((0, 3), int), "tags": np.empty(0, int)})
    for _ in range(kills):
        with ThreadPoolExecutor(APPENDERS) as pool:
            appenders = [pool.submit(append_until_killed, server.client) for _ in range(APPENDERS)]
            enough, deadline = len(landed) + 2 * APPENDERS, time.monotonic() + 60
            while len(landed) < enough and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(random.uniform(0, 0.3))
            server.kill()
        assert [appender.result() for appender in appenders] == [None] * APPENDERS
        assert len(landed) >= enough

        server = restart("--device", device, programs=programs)
        rows = server.client["rows"].numpy()
        present = rows[rows[:, 2] == 0, 0].tolist()
        assert len(set(present)) == len(present)
        assert_same(rows, np.concatenate([batch(tag) for tag in present]))
        assert_same(server.client["tags"].numpy(), rows[:, 0])
        for tag, where in landed.items():
            assert np.array_equal(rows[where], batch(tag))


def test_an_append_costs_the_memory_and_the_disk_its_rows_alone(restart, tmp_path):
    flags = "--device", "cpu", "--memory-limit", "400MiB"
    server = restart(*flags)
    row = np.arange(MIB // 4, dtype=np.int32)
    t = server.client.put("t", server.client.lazy(np.zeros((280, 1), np.int32)) + row)

    def written():
        return int(Path(f"/proc/{server.process.pid}/io").read_text().split()[3])  # wchar

    before = written()
    for _ in range(10):
        t.append(np.stack([row, row]))
    assert written() - before < 22 * MIB
    assert server.peak_resident_bytes() < 400 * MIB
    with pytest.raises(tensift.OutOfMemoryError, match="--store-limit"):
        t.append(row[None])
    server.kill()

    t = restart(*flags).client["t"]
    assert (t.shape[0], (t != row).count_nonzero().item()) == (300, 0)


def test_appended_rows_are_patched_replayed_and_folded(restart, tmp_path):
    (tmp_path / "in").mkdir()
    x = np.arange(60_000.0).reshape(-1, 3)
    save_file({"x": x}, tmp_path / "in/file.safetensors")
    server = restart("--import-dir", tmp_path / "in")
    t = server.client["file/x"]
    for count in (1, 100_000, 2):
        t.append(np.ones((count, 3)))
        t[-5:, 1] += 1
        x = np.concatenate([x, np.ones((count, 3))])
        x[-5:, 1] += 1
    server.kill()

    t = restart("--import-dir", tmp_path / "in").client["file/x"]
    assert_same(t.numpy(), x)
    t.save()
    (saved,) = tmp_path.glob("data/*.safetensors")
    assert_same(load_file(saved)["file/x"], x)


def test_an_append_on_another_device_takes_the_tensor_there(start_server):
    with tensift.Client(start_server(programs=WITH_GPU).address) as client:
        t = client.put("t", [1], device="cpu")
        for number, device in enumerate(["cuda:0", None, "cpu"], start=2):
            t.append([number], device=device)
            assert t.describe().device == (device or "cuda:0")
        assert t.numpy().tolist() == [1, 2, 3, 4]
