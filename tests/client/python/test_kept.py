"""A thread's own later writes never change its expressions."""

import copy
import gc
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensift
from tests.arrays import ar, assert_same, noise
from tests.e2e.wire import MIB, eventually

# So many times the elements that masks and values no longer come back in the reply.
SIZES = pytest.mark.parametrize("repeats", [1, 150_000])


def stored_bytes(client):
    return client.info().devices[0].store_used_bytes


@pytest.fixture
def alone(start_server):
    """Makes a client of a server of its own, with the given flags."""
    clients = []

    def connect(*flags):
        clients.append(tensift.Client(start_server(*flags).address, timeout=120))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@SIZES
def test_a_mask_outlasts_the_write_that_it_chose(client, repeats):
    t = client.put("t", np.tile([3, -1, 4, -2], repeats))
    m = t < 0
    t[m] = 1
    t[~m] = 0
    assert_same(t.numpy(), np.tile([0, 1, 0, 1], repeats))


@SIZES
def test_a_swap(client, repeats):
    t = client.put("t", np.tile([[1], [2], [3]], repeats))
    t[0], t[1] = t[1], t[0]
    assert_same(t.numpy(), np.tile([[2], [1], [3]], repeats))


@SIZES
def test_a_selection_outlasts_a_write_to_it(client, repeats):
    t = client.put("t", np.tile([0, 1, 2, 3], repeats))
    old = t[t > 1]
    t[t > 1] = 9
    assert_same(old.numpy(), np.tile([2, 3], repeats))


@SIZES
def test_a_mask_goes_on_to_another_tensor(client, repeats):
    labels = client.put("labels", np.tile([3, 1], repeats))
    points = client.put("points", np.tile([7, 8], repeats))
    m = labels == 3
    labels[m] = 5
    points[m] = 0
    assert_same(points.numpy(), np.tile([0, 8], repeats))


@SIZES
def test_coordinates_outlast_the_write_that_they_chose(client, repeats):
    t = client.put("t", np.tile([[0, 9]], (repeats, 1)))
    for where in (np.nonzero(t > 5), (t > 5).nonzero()):
        t[where] = 1
        t[where] += 1
    assert_same(t.numpy(), np.tile([[0, 2]], (repeats, 1)))


@SIZES
@pytest.mark.parametrize(
    "write",
    [
        lambda c, t: c.put("t", 0),
        lambda c, t: c.put("t", t * 5),
        lambda c, t: c.__setitem__("t", [0]),
        lambda c, t: c.delete("t"),
        lambda c, t: c.execute(t, put={"t": t + 1, "u": t}),
        lambda c, t: t.__iadd__(1),
        lambda c, t: t.fill(0),
    ],
)
def test_every_kind_of_write_keeps(client, repeats, write):
    x = ar(4 * repeats)
    t = client.put("t", x)
    head, same, wider = t[:2], t.reshape(2, -1), t.astype("complex128")
    write(client, t)
    assert_same(head.numpy(), x[:2])
    assert_same(same.numpy(), x.reshape(2, -1))
    assert_same(wider.numpy(), x.astype("complex128"))


@SIZES
def test_an_expression_that_is_stored_goes_on_being_a_value(client, repeats):
    t = client.put("t", ar(repeats))
    doubled = t * 2
    more = doubled + 1
    client["t"] = doubled
    t += 100
    assert_same(doubled.numpy(), ar(repeats) * 2)
    assert_same(more.numpy(), ar(repeats) * 2 + 1)


def test_a_write_through_a_second_client_keeps_too(client):
    for write in (lambda c: c["t"].write(c["t"] > 0, 0), lambda c: c.delete("t")):
        t = client.put("t", ar(100_000))
        tail = t[1:]
        with tensift.Client(client.address, namespace=client.namespace) as second:
            write(second)
        assert_same(tail.numpy(), ar(100_000)[1:])


def test_a_refused_write_spoils_no_expression(client):
    t = client.put("t", ar(100_000))
    head = t[:2]
    with pytest.raises(ValueError, match="gpu"):
        t.write(0, 9, device="gpu")
    assert_same(head.numpy(), [0, 1])


def test_threads_keep_a_shared_mask_once(client):
    def add(_):
        for _ in range(5):
            t[negative] += 1

    for _ in range(5):
        t = client.put("t", [-1, 5])
        negative = t < 0
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(add, range(4)))
        assert (t.numpy().tolist(), negative.numpy().tolist()) == ([19, 5], [True, False])


def test_threads_need_room_for_a_shared_index_once(alone):
    client, together = alone("--store-limit", "7MiB"), threading.Barrier(4, timeout=60)
    t = client.put("t", np.zeros(MIB // 2, "int8"))
    everywhere = np.flatnonzero(t == 0)

    def fill(_):
        together.wait()
        t[everywhere] = 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    assert everywhere[-1].item() == MIB // 2 - 1


def test_a_value_that_two_clients_hold_is_released_when_it_is_dropped(alone):
    client = alone("--store-limit", "20MiB")
    t = client.put("t", ar(MIB // 4))
    with tensift.Client(client.address, timeout=120) as other:
        twin = other["t"]
        for turn in range(30):
            old = t * 1
            twin[twin < 5] = turn
            assert old[-1].item() == MIB // 4 - 1
            del old


def test_a_handle_and_an_expression_not_yet_kept_see_other_threads_writes(client):
    t = client.put("t", [1])
    doubled, snapshot = t * 2, t.copy()
    with ThreadPoolExecutor(1) as other:
        other.submit(t.write, 0, 5).result()
    assert (t.item(), doubled.item(), snapshot.item()) == (5, 10, 1)


@SIZES
@pytest.mark.parametrize("take", [tensift.Tensor.copy, copy.copy, copy.deepcopy, np.copy])
def test_a_copy_is_a_value(client, repeats, take):
    t = client.put("t", ar(repeats))
    backup = take(t)
    backup[0] = -1
    with ThreadPoolExecutor(1) as other:
        other.submit(t.write, ..., 7).result()
    assert backup.name is None
    assert_same(backup.numpy(), [-1, *range(1, repeats)])
    assert_same(t.numpy(), np.full(repeats, 7))


def test_an_expression_can_be_assigned_into(client):
    t = client.put("t", [1, 2, 3])
    z = alias = t * 2
    before = z + 0
    z[z > 3] = 0
    with pytest.raises(IndexError):
        z[3] = 1
    assert [e.numpy().tolist() for e in (z, alias, before, t)] == [
        [2, 0, 0],
        [2, 0, 0],
        [2, 4, 6],
        [1, 2, 3],
    ]


def test_an_update_reaches_an_arrays_other_names_and_not_a_numbers(client):
    t = client.put("t", ar(2, 2))
    row = same_row = t[1]
    total = first = t[1, 0]
    for _ in range(3):
        row += 1
        total += 0.5
    assert (same_row.numpy().tolist(), total.item(), first.item()) == ([5, 6], 3.5, 2)
    assert_same(t.numpy(), ar(2, 2))


@pytest.mark.parametrize(
    "view", ["t[0]", "t[1:][::-1]", "t.reshape(-1)", "t[t[0, 0]]", "np.ravel(t)", "z[0]"]
)
def test_what_numpy_would_write_through_is_refused(client, view):
    t = client.put("t", ar(2, 2))
    z = t * 1
    with pytest.raises(TypeError, match=r"copy\(\)"):
        eval(view)[0] = 9
    assert_same(t.numpy() + z.numpy(), 2 * ar(2, 2))


@pytest.mark.parametrize("value", ["t[[0, 1]]", "t[t > 0]", "t[t[0]]", "t[0].copy()", "(t * 1)[0]"])
def test_what_numpy_would_copy_takes_an_assignment(client, value):
    t, expected = client.put("t", ar(2, 2)), eval(value, {"t": ar(2, 2)})
    part = eval(value)
    part[0] = expected[0] = 9
    assert_same(part.numpy(), expected)
    assert_same(t.numpy(), ar(2, 2))


def test_a_faulty_expression_holds_up_no_write_and_keeps_its_error(client):
    t, gone = client.put("t", ar(100_000)), client.resident("absent")
    outside, by_array, missing, sound = t[10**6], t[[10**6]], t[0] + gone, t[0]
    t[0] = 7
    client.put("absent", 1)
    assert (t[0].item(), sound.item()) == (7, 0)
    for faulty, kind in [(outside, IndexError), (by_array, IndexError), (missing, KeyError)]:
        with pytest.raises(kind):
            faulty.numpy()


@pytest.mark.parametrize("width", [1, 1000])
def test_more_expressions_than_a_request_holds(client, width):
    x = ar(4000, width)
    t = client.put("t", x)
    rows = list(t[:300])
    t[:] = 0
    assert_same(np.stack([row.numpy() for row in rows[::23]]), x[:300:23])


@SIZES
def test_a_long_loop(client, repeats):
    t = client.put("t", np.ones(repeats, "int32"))
    total = t * 0
    for i in range(400):
        total = t[i % repeats] + total
    t[:] = total
    assert_same(t.numpy(), np.full(repeats, 400, "int32"))


def test_threads_that_share_a_client_and_a_mask_lose_no_update(client):
    t = client.put("t", np.zeros(600_000, "int32"))
    everywhere = t >= 0

    def add(_):
        mine = t >= 0
        t[mine] += 1
        t[everywhere] += 1
        t[0] = t[0] + 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(40)))
    assert_same(t[:3].numpy(), np.int32([120, 80, 80]))


def test_a_large_value_is_not_kept_and_says_so(client):
    t = client.put("t", np.zeros(9 * MIB, "int8"))
    value = t[:] + 1
    t[:] = value
    with pytest.raises(tensift.LostValueError, match=r"copy\(\)"):
        (value + 1).numpy()


def test_after_an_unknown_outcome_a_value_is_lost_and_never_wrong(client, watched, relay):
    client.put("t", [1, 2])
    t = watched.resident("t")
    old, snapshot = t[0], t.copy()
    relay.cut_after = 0
    with pytest.raises(tensift.Error) as raised:
        t[0] = 5
    assert raised.value.outcome_unknown
    with pytest.raises(tensift.LostValueError, match=r"copy\(\)"):
        old.item()
    assert (t[0].item(), snapshot[0].item()) == (5, 1)


def test_after_a_restart_a_large_value_is_lost_and_a_small_one_is_not(start_server, tmp_path):
    flags = ("--listen", f"unix:{tmp_path}/s")
    first = start_server(*flags)
    with tensift.Client(first.address) as client:
        t = client.put("t", ar(100_000))
        large, small = t[1:], t[:1]
        t[:] = -1
        first.kill()
        start_server(*flags)
        client.put("t", ar(100_000) + 5)
        assert small.item() == 0
        with pytest.raises(tensift.LostValueError, match=r"copy\(\)"):
            large.numpy()


def test_a_column_stays_on_the_server_until_it_is_dropped(alone):
    client, x = alone(), noise((MIB, 4))
    t = client.put("t", x)
    column = t[:, 2]
    t[t < 0] = 0
    assert (list(client), stored_bytes(client)) == (["t"], 20 * MIB)
    assert_same(column.numpy(), x[:, 2])
    del column
    assert stored_bytes(client) == 16 * MIB


def test_a_kept_column_is_not_downloaded(client, watched, relay):
    client.put("t", noise((MIB, 4)))
    t = watched.resident("t")
    column = t[:, 2]
    t[0] = 0
    [call] = [call for call in relay.calls if call.method != "RenewLeases"]
    assert call.received < 300
    assert column.shape == (MIB,)


def test_the_old_tensor_is_kept_where_that_is_smaller(alone):
    client = alone()
    t = client.put("t", np.ones(MIB, "int8"))
    values = [t * i for i in range(5)]
    t[:] = 0
    assert stored_bytes(client) == 2 * MIB
    assert [int(value[0]) for value in values] == list(range(5))


def test_an_idle_client_renews_what_it_holds_and_releases_the_rest(alone):
    client = alone("--lease-time", "3s")
    t = client.put("t", ar(MIB))
    held, dropped = t.copy(), t.copy()
    del dropped
    time.sleep(4)
    with tensift.Client(client.address) as observer:
        assert stored_bytes(observer) == 16 * MIB
        assert held[5].item() == 5
        client.close()
        assert stored_bytes(observer) == 8 * MIB


def test_a_killed_process_gives_its_memory_back(alone):
    client = alone("--lease-time", "2s")
    client.put("t", ar(MIB))
    program = "import sys, tensift; b = tensift.Client(sys.argv[1])['t'].copy(); print(); input()"
    command = [sys.executable, "-uc", program, client.address]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        assert stored_bytes(client) == 16 * MIB
        process.kill()
    eventually(lambda: stored_bytes(client) == 8 * MIB)


@pytest.mark.parametrize("expression", ["t[: MIB // 2]", "t * 2"])
def test_with_no_room_the_write_is_refused_and_names_the_expression(alone, expression):
    client = alone("--store-limit", "8MiB")
    t = client.put("t", ar(MIB))
    held = eval(expression)
    with pytest.raises(MemoryError, match=r"live expression.*(getitem|multiply)\("):
        t[1] = 5
    assert t[1].item() == 1
    del held
    m = t > 0
    t[m] = 5
    t[~m] = 6
    assert t[:2].numpy().tolist() == [6, 5]


def test_a_refused_fetch_does_not_keep_its_expression_alive(alone):
    t = alone("--memory-limit", "64MiB", "--store-limit", "8MiB").put("t", ar(MIB))
    gc.disable()
    try:
        with pytest.raises(MemoryError):
            t.broadcast_to((100, MIB)).numpy()
        t[1] = 5
    finally:
        gc.enable()
    assert t[1].item() == 5


def test_a_full_store_lets_a_tensor_go_that_an_expression_needs(alone):
    client = alone("--store-limit", "8MiB")
    t = client.put("t", ar(MIB))
    half = t[: MIB // 2]
    del client["t"]
    assert (list(client), half[-1].item()) == ([], MIB // 2 - 1)


def test_a_read_only_token_can_take_a_copy(start_server, tmp_path):
    (tmp_path / "tokens").write_text("writer-0123456789\nreader-0123456789 read-only\n")
    address = start_server("--token-file", tmp_path / "tokens").address
    with (
        tensift.Client(address, "writer-0123456789") as writer,
        tensift.Client(address, "reader-0123456789") as reader,
    ):
        writer.put("t", ar(100_000))
        backup = reader["t"].copy()
        writer.put("t", 0)
        assert_same(backup.numpy(), ar(100_000))


@SIZES
def test_names_can_be_swapped_and_rotated(client, repeats):
    c = client
    for value, name in enumerate("abc"):
        c[name] = np.full(repeats, value)

    def firsts():
        return [int(c[name][0]) for name in "abc"]

    c["a"], c["b"] = c["b"], c["a"]
    assert firsts() == [1, 0, 2]
    c["a"], c["b"], c["c"] = c["b"], c["c"], c["a"]
    assert firsts() == [0, 2, 1]
    c["b"], c["c"] = c["b"] + c["c"], c["b"]
    assert firsts() == [0, 3, 2]
    c["b"], c["a"] = [9], c["b"]
    assert firsts() == [3, 9, 2]


def test_a_swap_through_older_handles_is_not_silent(client):
    a, b = client.put("a", [1]), client.put("b", [2])
    with pytest.raises(ValueError, match=r"execute\(put="):
        client["a"], client["b"] = b, a
    d = client.put("d", [3])
    with pytest.raises(ValueError, match=r"execute\(put="):
        client["a"], client["b"], client["d"] = b, d, a
    b[0] = 2
    client["a"] = b
    a += 1
    client["b"] = a
    assert b.item() == 3


def test_a_rotation_that_mixes_lookups_and_older_handles_is_not_silent(client):
    client["a"], b, d = [1], client.put("b", [2]), client.put("d", [3])
    with pytest.raises(ValueError, match=r"execute\(put="):
        client["a"], client["b"], client["d"] = d, client["a"], b


def test_assignments_of_handles_that_close_no_ring_are_made(client):
    current, new, staged = (client.put(name, [i]) for i, name in enumerate("abc"))
    client["backup"] = current
    client["b"] = staged
    client["a"] = new
    assert (client["backup"].item(), current.item()) == (0, 2)
    client["backup"], client["a"] = client["a"], client["backup"]
    client["backup"] = current
    assert client["backup"].item() == 0


def test_a_lookup_is_a_handle(client):
    client["t"] = [1]
    t = client["t"]
    client["t"] = [2]
    assert t.item() == 2
    client["u"] = t
    assert client["u"].item() == 2
