"""A real server on the PTX runner's two cards."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensift
from tests.arrays import assert_same
from tests.server_process import ON_PTX, fails_to_start

DEVICES = ["cpu", "cuda:0", "cuda:1"]
POINTS = np.random.default_rng(0).random((30_000, 3), np.float32)


@pytest.fixture
def on(start_server):
    """A client for each device, and one that names none."""
    server = start_server("--device", "cuda", "--gpu-memory-limit", "4MiB", programs=ON_PTX)
    clients = {device: tensift.Client(server.address, device=device) for device in [*DEVICES, None]}
    yield clients
    for client in clients.values():
        client.close()


@pytest.mark.parametrize("home", DEVICES)
def test_a_tensor_is_read_from_every_device_and_follows_its_writer(on, home):
    on[home].put("t", POINTS)
    for device in DEVICES:
        t = on[device]["t"]
        assert_same(t[t[:, 2] > 0.5].numpy(), POINTS[POINTS[:, 2] > 0.5])
    expected = POINTS.copy()
    for device in [None, *DEVICES]:
        t = on[device]["t"]
        t[t[:, 0] > 0.5] *= 0.75
        expected[expected[:, 0] > 0.5] *= 0.75
        assert t.describe().device == (device or home)
    assert_same(on["cuda:0"]["t"].numpy(), expected)


def test_tensors_on_two_cards_meet_in_one_request(on):
    on["cuda:0"].put("a", POINTS)
    on["cuda:1"].put("m", POINTS[:, 1] < 0.2)
    c = on[None]
    assert_same(c["a"][c["m"]].numpy(), POINTS[POINTS[:, 1] < 0.2])
    assert [c.describe(name).device for name in "am"] == ["cuda:0", "cuda:1"]


def test_what_one_card_has_no_room_for_goes_to_the_next(on):
    third = np.zeros(2**21, np.uint8)
    homes = [on[None].put(name, third).describe().device for name in "abc"]
    assert homes == ["cuda:0", "cuda:1", "cpu"]


def test_writers_on_every_device_lose_no_update(on):
    on["cuda:1"].put("t", np.zeros((2000, 3), np.int32))
    odd = np.arange(2000) % 2 == 1

    def raise_odd_rows(device):
        t = on[device]["t"]
        for _ in range(20):
            t[odd] += 1

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(raise_odd_rows, DEVICES * 2))
    assert_same(on["cpu"]["t"].numpy(), np.repeat(odd * np.int32(120), 3).reshape(-1, 3))


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_bad_tuning_stops_the_start_with_its_cause(device):
    env = os.environ | {"TENSIFT_CUDA_TUNING": "threads=100"}
    complaint = fails_to_start("--device", device, programs=ON_PTX, env=env)
    assert "TENSIFT_CUDA_TUNING: threads is 100; it must be a multiple of 32" in complaint
