"""Calls to a server on a Unix socket, whose elements do not cross it."""

import asyncio
import contextlib
import ctypes
import gc
import mmap
import os
import signal
import socket
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensift
from tensift import _arena, _arrays, _lender
from tests.arrays import assert_same, noise
from tests.e2e.wire import eventually
from tests.server_process import WITH_GPU

X = noise((600, 500))
MASK = X > 0


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """So that a busy machine's first call shares memory too."""
    monkeypatch.setattr(_lender, "_PATIENCE_MILLIS", 60_000)


@pytest.fixture
def server(start_server, unix_address):
    return start_server("--listen", unix_address, "--device", "cpu")


@pytest.fixture
def client(server):
    with tensift.Client(server.address, timeout=120) as connected:
        yield connected


@contextlib.contextmanager
def crossing(client):
    """Yields a list that gets the size of each message of a streaming call."""
    sizes, stream = [], client._transport.stream

    def counted(messages):
        for message in messages:
            sizes.append(len(message))
            yield message

    async def spy(method, request, terms, receive):
        sent = next(counted([request])) if isinstance(request, bytes) else counted(request)
        await stream(method, sent, terms, lambda message: receive(next(counted([message]))))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client._transport, "stream", spy)
        yield sizes


def is_shared(client, array):
    return client._transport.lender.holds(array)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_results_are_numpys_and_no_element_crosses_the_socket(start_server, unix_address, device):
    options = {"programs": WITH_GPU} if device == "cuda" else {}
    server = start_server("--listen", unix_address, "--device", device, **options)
    index = np.arange(600)[::-1]
    with tensift.Client(server.address, device=device) as client, crossing(client) as sizes:
        for place in np.array, client.shared_copy:
            x, mask = place(X), place(MASK)
            assert_same(client.masked_select(x, mask), X[MASK])
            assert_same(client.masked_assign(x, mask, 7), np.where(MASK, np.float32(7), X))
            assert_same(client.getitem(x, place(index)), X[index])
            assert_same(client.eval("x > 0", x=x), MASK)
            assert_same(client.put("t", x)[0, 0].numpy(), X[0, 0])
            assert_same(x, X)
    assert 0 < max(sizes) < 1000


@pytest.mark.parametrize("dtype", ["bool", "int8", ">i2", "bfloat16", ">f8", "complex128"])
def test_any_layout_and_alignment(client, dtype):
    x = noise((700, 900), np.dtype(dtype).newbyteorder("=")).astype(dtype)
    native = x.dtype.newbyteorder("=")
    odd = client.shared_empty(x.nbytes + 1, "uint8")[1:].view(dtype).reshape(x.shape)
    odd[...] = x
    for array in x, client.shared_copy(x), odd:
        for index in np.s_[...], np.s_[1:], np.s_[::-1, ::2], np.s_[None, :, 1:]:
            assert_same(client.reshape(array[index], -1), x[index].reshape(-1).astype(native))
        assert_same(client.reshape(array.T, -1), x.T.reshape(-1).astype(native))


def test_a_result_lies_in_shared_memory_only_if_an_operand_does(client):
    assert not is_shared(client, client.masked_select(X, MASK))
    x = client.shared_copy(X)
    first, second = client.eval("x[x > 0], x[0]", x=x)
    assert is_shared(client, first)
    assert_same(client.eval("-x", x=first), -X[MASK])
    client.close()
    del x
    gc.collect()
    assert_same(first, X[MASK])
    assert_same(second, X[0])


@pytest.mark.parametrize("closes", [True, False])
def test_a_result_that_outlives_its_client_keeps_only_its_pages(server, closes):
    def job():
        client = tensift.Client(server.address)
        result = client.eval("x[x > 0]", x=client.shared_copy(X))
        assert is_shared(client, result)
        arena = weakref.ref(client._transport.lender._arena)
        if closes:
            client.close()
        return result, arena

    results, arenas = zip(*(job() for _ in range(5)), strict=True)
    gc.collect()
    eventually(lambda: all(arena()._span[1] <= 6 << 20 for arena in arenas))
    assert not any(arena()._close_file.alive for arena in arenas)
    for result in results:
        assert_same(result, X[MASK])
    del results, result
    eventually(lambda: not any(arena() for arena in arenas))


def test_out_may_be_the_operand(client):
    x = client.shared_copy(X).reshape(-1)
    assert client.getitem(x, np.s_[::-1], out=x) is x
    assert_same(x, X.reshape(-1)[::-1])
    client.reshape(x[:-9], -1, out=x[9:])
    assert_same(x[9:], X.reshape(-1)[:8:-1])


def test_a_reply_that_outgrows_its_room_comes_by_the_socket_once(client):
    t = client.put("t", X)
    with crossing(client) as sizes:
        assert_same(t.numpy(), X)
        assert sum(sizes) > X.nbytes
        sizes.clear()
        assert_same(t.numpy(), X)
        assert 0 < sum(sizes) < 1000
        for rows in 600, 1, 600:
            sizes.clear()
            assert_same(t[:rows].numpy(), X[:rows])
        assert 0 < sum(sizes) < 1000
        t.append(X)
        assert_same(t.numpy(), np.concatenate([X, X]))


def test_threads_and_tasks_share_one_memory(client, server):
    with ThreadPoolExecutor(4) as pool:
        for n, result in enumerate(
            pool.map(lambda n: client.masked_select(X + n, MASK), range(40))
        ):
            assert_same(result, (X + n)[MASK])

    async def main():
        async with tensift.AsyncClient(server.address) as other:
            return await asyncio.gather(*(other.masked_select(X + n, MASK) for n in range(9)))

    for n, result in enumerate(asyncio.run(main())):
        assert_same(result, (X + n)[MASK])


def test_the_room_of_a_call_that_timed_out_is_not_reused_until_the_server_lets_go(client, server):
    x = client.shared_copy(X)
    client.reshape(x, -1)
    server.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, server.process.pid, os.WSTOPPED | os.WNOWAIT)
    try:
        with pytest.raises(TimeoutError):
            client.reshape(x, -1, timeout=0.2)
        ((block, _),) = client._transport.lender._arena._held
        room = np.ctypeslib.as_array(
            (ctypes.c_uint8 * block.size).from_address(block.arena.address + block.offset)
        )
        del block
        later = [client.shared_copy(np.zeros_like(X)) for _ in range(3)]
    finally:
        server.process.send_signal(signal.SIGCONT)
    with crossing(client) as sizes:
        assert_same(client.reshape(x, -1), X.reshape(-1))
    assert max(sizes) < 1000
    assert not np.any(later)
    assert not any(np.shares_memory(room, array) for array in later)


def test_it_hands_the_memory_to_a_server_that_has_restarted(client, server, start_server):
    x = client.shared_copy(X)
    client.masked_select(x, MASK)
    server.kill()
    start_server("--listen", server.address)
    assert_same(client.masked_select(x, MASK), X[MASK])
    with crossing(client) as sizes:
        assert_same(client.masked_select(x, MASK), X[MASK])
    assert max(sizes) < 1000


def test_what_fits_the_server_by_the_socket_still_does(start_server, unix_address):
    server = start_server("--listen", unix_address, "--memory-limit", "64MiB")
    with tensift.Client(server.address) as client:
        x = client.shared_copy(np.ones(40 << 20, "uint8"))
        x[0] = 0
        # The result is too large for the room that its form had, and cannot take x's place.
        for end, total in (1, 5), (x.size, x.size + 4):
            assert client.eval("x[x == 0] = 5; x[:end]", x=x, end=end).sum() == total
        assert x[0] == 0


def test_a_write_whose_reply_finds_no_memory_is_not_sent_again(client, monkeypatch):
    t = client.put("t", 0)

    def no_memory(*_):
        raise tensift.OutOfMemoryError("none")

    with monkeypatch.context() as patch, pytest.raises(tensift.OutOfMemoryError):  # noqa: PT012
        patch.setattr(_arrays.Destination, "open", no_memory)
        client.eval("@t += 1; x", x=X, writes=True)
    assert t.item() == 1


def test_it_takes_the_socket_when_a_copy_would_be_too_much(client, monkeypatch):
    monkeypatch.setattr(_arena, "_most_in_transit", lambda: X.nbytes // 2)
    with crossing(client) as sizes:
        assert_same(client.masked_select(X, MASK), X[MASK])
    assert sum(sizes) > X.nbytes


def test_a_second_socket_that_says_nothing_holds_no_call_up(client, server, monkeypatch):
    monkeypatch.setattr(_lender, "_PATIENCE_MILLIS", 10)
    path = server.address.removeprefix("unix:") + ".shm"
    os.unlink(path)
    assert_same(client.masked_select(X, MASK), X[MASK])
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(path)
        silent.listen()
        assert_same(client.masked_select(X, MASK), X[MASK])


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_has_copies_of_its_own(unix_address):
    with tensift.Client(unix_address) as client:
        x = client.shared_copy(X)
        if (child := os.fork()) == 0:
            had_them = np.array_equal(x, X)
            x[:] = 2
            with open("/proc/self/maps") as maps:
                os._exit(0 if had_them and "memfd:tensift" not in maps.read() else 1)
        x[0] = 1
        assert os.waitpid(child, 0)[1] == 0
        assert_same(x[1:], X[1:])


def test_idle_pages_go_back_to_the_system():
    arena = _arena.Arena()
    kept, dropped = (
        arena.take(1 << 20, in_transit=False).bytes,
        arena.take(20 << 20, in_transit=True),
    )
    kept[:] = 7
    assert os.fstat(arena.file).st_blocks * 512 == 22 << 20
    del dropped
    assert all(arena.trim() for _ in range(2))
    assert os.fstat(arena.file).st_blocks * 512 == 2 << 20
    assert (kept == 7).all()


def test_a_closed_arena_leaves_alone_the_addresses_that_it_gave_up():
    arena = _arena.Arena()
    kept = arena.take(1 << 20, in_transit=False).bytes
    kept[:] = 7
    arena.take(20 << 20, in_transit=True)
    arena.trim()
    arena.shrink()
    with tempfile.TemporaryFile() as file:
        file.write(b"theirs")
        file.flush()
        address = arena.address + (4 << 20)
        assert _arena._map(address, mmap.PAGESIZE, 3, mmap.MAP_SHARED, file.fileno()) == address
        arena.shrink()
        assert not arena.trim()
        assert ctypes.string_at(address, 6) == b"theirs"
        _arena._libc().munmap(address, mmap.PAGESIZE)
    assert (kept == 7).all()


def test_a_closed_arena_holds_nothing_back():
    arena = _arena.Arena()
    block = arena.take(1 << 20, in_transit=True)
    arena.shrink()
    arena.hold_back(block, lambda: False)
    weak = weakref.ref(block)
    del block
    assert weak() is None


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_child_that_drops_a_block_frees_none_of_its_parents_pages():
    arena = _arena.Arena()
    kept = arena.take(1 << 20, in_transit=False).bytes
    kept[:] = 7
    arena.shrink()
    if (child := os.fork()) == 0:
        del kept
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert (kept == 7).all()


def test_a_path_is_told_its_scheme():
    with pytest.raises(tensift.InvalidValueError, match="unix:/run/s"):
        tensift.Client("/run/s")


def test_shared_arrays_are_ordinary_at_other_addresses():
    with tensift.Client("localhost:1") as client:
        assert_same(client.shared_copy([[1, 2]]), np.array([[1, 2]]))
        assert client.shared_empty((0, 3), "int8").shape == (0, 3)
        with pytest.raises(tensift.DtypeError):
            client.shared_empty(3, object)
        with pytest.raises(tensift.InvalidValueError, match="shape"):
            client.shared_empty(-1)
