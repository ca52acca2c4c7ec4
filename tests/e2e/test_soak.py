"""Mixed work for a long time: every result is NumPy's, and the server ends as it began."""

import collections
import contextlib
import itertools
import os
import random
import subprocess
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np
import pytest

import tensift
from tensift._wire import message_class
from tests.arrays import DTYPES, assert_same
from tests.e2e.wire import MIB, Caller, chunk, echo, eventually, message, program, refusal

MEMORY_LIMIT = 128 * MIB
CALLERS = 3
CORE_SHARE = 0.25  # Of the callers and the server together.
# The allocator keeps the most that gRPC's buffers ever took at once, which chance decides.
HEAP_SLACK = 16 * MIB
DISK_SLACK = 16 * MIB  # SQLite's log is longer at some moments than at others.


class User:
    """One caller's connections and dice. An errand leaves nothing that will not go by itself."""

    def __init__(self, client, caller, seed):
        self.client, self.caller = client, caller
        self.dice, self.rng = random.Random(seed), np.random.default_rng(seed)

    def between(self, least, most):
        """Each order of magnitude is as likely as any other."""
        return least * (most / least) ** self.dice.random()

    def array(self):
        """Random bits, from one row to enough for several chunks."""
        dtype, columns = self.dice.choice(DTYPES), self.dice.choice([1, 3, 64, 257])
        shape = 1 + int(self.between(16, 6 * MIB)) // (columns * dtype.itemsize), columns
        if dtype.kind == "b":
            return self.mask(shape)
        bits = self.rng.bytes(shape[0] * columns * dtype.itemsize)
        return np.frombuffer(bits, dtype).reshape(shape).copy()

    def mask(self, shape):
        return self.rng.integers(256, size=shape, dtype="uint8") < self.dice.choice(
            [0, 3, 128, 255]
        )

    def index(self, x):
        rows = self.rng.integers(-len(x), len(x), size=min(len(x), 1000))
        step = self.dice.choice([-3, -1, 2])
        return self.dice.choice(
            [rows, (rows, -1), np.s_[::step, None], np.s_[..., 0], self.mask(len(x))]
        )

    def patch(self, x):
        """An index, a value, and x with the value there."""
        index, value, patched = self.index(x), x[-1, -1], x.copy()
        patched[index] = value
        return index, value, patched

    @contextlib.contextmanager
    def resident(self, x):
        t = self.client.put(uuid.uuid4().hex, x)
        try:
            yield t
        finally:
            self.client.delete(t.name)


def select(user):
    x = user.array()
    mask = user.mask(x.shape)
    assert_same(user.client.masked_select(x, mask), x[mask])


def assign(user):
    x = user.array()
    mask = user.mask(x.shape)
    values = x.ravel()[::-1][: mask.sum()].copy()
    result = user.client.masked_assign(x, mask, values)
    x[mask] = values
    assert_same(result, x)


def get_and_set_items(user):
    x = user.array()
    index, value, patched = user.patch(x)
    assert_same(user.client.getitem(x, index), x[index])
    assert_same(user.client.setitem(x, index, value), patched)


def patch_query_and_save(user):
    x = user.array()
    with user.resident(x) as t:
        for _ in range(3):
            index, value, x = user.patch(x)
            version = t.write(index, value).version
            index = user.index(x)
            assert_same(t[index].numpy(), x[index])
        assert t.save().saved_version == version
        assert_same(t.numpy(), x)


def append_watch_and_export(user):
    x = user.array()
    with user.resident(x[:1]) as t, tempfile.TemporaryDirectory() as folder:
        answers = user.client.watch(t)
        next(answers)
        for rows in np.array_split(x[1:], 3):
            t.append(rows)
        assert_same(next(answers).outputs[0], x)
        user.client.export_file(f"{folder}/t.npz", t.name)
        assert np.load(f"{folder}/t.npz")[t.name].tobytes() == x.tobytes()
        load = {"steps": [{"load": {"name": t.name}}], "namespace": user.client.namespace}
        for method, fields in [("Watch", {"program": load}), ("ExportTensors", {"prefix": t.name})]:
            request = message(f"{method}Request", **fields).SerializeToString()
            call = user.caller.open(method, request, None)
            time.sleep(user.between(0.0001, 0.03))
            t[0] = x[-1]
            call.cancel()


def let_expire(user):
    user.client.put(uuid.uuid4().hex, user.array()[:1000], ttl=user.between(0.001, 0.3))


def count(user):
    """Every caller writes this one tensor, and `soak` checks the total."""
    user.client.resident("count")[::2] += 1


def be_refused(user):
    x = user.array()
    with pytest.raises(tensift.InvalidIndexError):
        user.client.getitem(x, np.array([0, len(x)]))
    with pytest.raises(tensift.InvalidValueError):
        user.client.masked_scatter(x, np.ones(x.shape, bool), x.ravel()[1:])
    with pytest.raises(tensift.OutOfMemoryError):
        user.client.full([MEMORY_LIMIT], 1.0)
    with pytest.raises(tensift.NotFoundError):
        user.client.resident("absent").numpy()
    assert user.caller.refused("ExecuteBidi", echo(9), chunk("x", b"short"))[1] == "INVALID_TENSOR"
    assert user.caller.refused("Execute", b"\xff\xff")[1] == "INVALID_PROGRAM"


def read_in_haste(user):
    x = user.array()
    mask = user.mask(x.shape)
    with contextlib.suppress(tensift.DeadlineError):
        result = user.client.masked_select(x, mask, timeout=user.between(0.0002, 0.1))
        assert_same(result, x[mask])


def write_in_haste(user):
    """A write that ran out of time lands whole or not at all."""
    x = user.array()
    index, value, patched = user.patch(x)
    with user.resident(x) as t:
        version = t.describe().version
        with contextlib.suppress(tensift.DeadlineError):
            t.write(index, value, if_version=version, timeout=user.between(0.0002, 0.02))
        reply = user.client.execute(t)
        assert_same(reply.outputs[0], x if reply.residents[t.name].version == version else patched)


def leave_a_transfer(user):
    """Goes some way through an echo on a connection of its own, then cancels or hangs up."""
    pieces = [user.rng.bytes(MIB // 2)] * user.dice.randint(1, 12)
    parts = [echo(len(pieces) * MIB // 2), *(chunk("x", piece) for piece in pieces), None]
    sent = user.dice.choice([user.dice.randrange(len(parts)), len(parts)])
    with Caller(user.client.address) as caller:
        call = caller.open("ExecuteBidi", *parts[:sent])
        echoed = b""
        for _ in range(user.dice.randrange(len(pieces) // 2 + 2) if sent == len(parts) else 0):
            echoed += message_class("ExecuteStreamResponse").FromString(next(call)).chunk.data
        assert b"".join(pieces).startswith(echoed)
        time.sleep(user.between(0.0001, 0.03))
        if user.dice.random() < 0.5:
            call.cancel()


def leave_the_queue(user):
    """The second upload waits for the first one's memory, and other callers wait behind it."""
    calls = [user.caller.open("ExecuteBidi", echo(MEMORY_LIMIT // 2 + 1)) for _ in range(2)]
    user.dice.shuffle(calls)
    for call in calls:
        time.sleep(user.between(0.0001, 0.03))
        call.cancel()


def minutes_of_counting():
    true = {"value": {"scalar": {"bool_value": True}}}
    false = {"value": {"scalar": {"bool_value": False}}}
    return [
        {"name": "column", "full": {"shape": [2**21, 1], **true}},
        {"name": "x", "setitem": {"x": "column", "index": [{"integer": 0}], **false}},
        {"name": "row", "full": {"shape": [1, 2**21], **false}},
        {"name": "m", "setitem": {"x": "row", "index": [{"integer": 0}] * 2, **true}},
        {"masked_select": {"x": "x", "mask": "m"}},
    ]


def stop_a_computation(user):
    tag = uuid.uuid4().hex
    request = message("ExecuteRequest", steps=minutes_of_counting()).SerializeToString()
    call = user.caller.open("Execute", request, None, headers=[("x-request-id", tag)])
    time.sleep(user.between(0.0001, 0.03))
    while not call.done():
        for each in user.client.requests():
            if each.request_id == tag:
                with contextlib.suppress(tensift.NotFoundError):
                    user.client.cancel(each.id)
    assert refusal(call)[1] in ("STOPPED", "OVERLOADED")


def leave_a_computation(user):
    steps = minutes_of_counting()
    unary = "Execute", message("ExecuteRequest", steps=steps).SerializeToString()
    method, request = user.dice.choice([unary, ("ExecuteBidi", program(steps=steps))])
    code, reason, _ = user.caller.refused(method, request, timeout=user.between(0.001, 0.03))
    assert code == grpc.StatusCode.DEADLINE_EXCEEDED or reason == "OVERLOADED"


ERRANDS = [
    select,
    assign,
    get_and_set_items,
    patch_query_and_save,
    append_watch_and_export,
    let_expire,
    count,
    be_refused,
    read_in_haste,
    write_in_haste,
    leave_a_transfer,
    leave_the_queue,
    leave_a_computation,
    stop_a_computation,
]


def soak(server, seconds, seeds):
    """Has each caller run every errand, once or more, and counts those that were completed."""

    def cpu_seconds():
        ticks = Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15]
        return time.process_time() + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    start, spent = time.monotonic(), cpu_seconds()

    def work(seed):
        done = collections.Counter()
        with (
            tensift.Client(server.address, timeout=120) as client,
            Caller(server.address) as caller,
        ):
            user = User(client, caller, seed)
            while not done or time.monotonic() < start + seconds:
                for errand in user.dice.sample(ERRANDS, len(ERRANDS)):
                    due = start + min((cpu_seconds() - spent) / CORE_SHARE, seconds)
                    time.sleep(max(0, due - time.monotonic()))
                    try:
                        errand(user)
                        done[errand.__name__] += 1
                    except tensift.OverloadedError:
                        done["overloaded"] += 1
        return done

    with tensift.Client(server.address, timeout=120) as client:
        total = client.put("count", np.zeros(4, "int64"))
        with ThreadPoolExecutor(CALLERS) as threads:
            done = sum(threads.map(work, seeds), collections.Counter())
        assert total.numpy().tolist() == [done["count"], 0] * 2
        del client["count"]
    return done


class Sample(NamedTuple):
    resident_bytes: int
    threads: int
    descriptors: int
    disk_bytes: int


def disk_bytes(folder):
    return int(subprocess.run(["du", "-sb", folder], capture_output=True).stdout.split()[0])


def sample_at_rest(server, watcher, folder):
    """The budget must be back to zero. Reserving all of it then empties the pool of buffers."""
    eventually(lambda: watcher.memory_used() == 0)
    holder = watcher.open("ExecuteBidi", echo(MEMORY_LIMIT))
    eventually(lambda: watcher.memory_used() == MEMORY_LIMIT)
    holder.cancel()
    eventually(lambda: watcher.memory_used() == 0)
    process = Path(f"/proc/{server.process.pid}")
    pages = int((process / "statm").read_text().split()[1])
    descriptors = len(list((process / "fd").iterdir()))
    return Sample(
        pages * os.sysconf("SC_PAGE_SIZE"), server.threads(), descriptors, disk_bytes(folder)
    )


def live(server, folder, rounds, seconds, seeds):
    """One server's life, over which nothing may grow. Returns its errands and last sample."""
    done, samples = collections.Counter(), []
    with Caller(server.address) as watcher:
        for _ in range(rounds):
            done += soak(server, seconds, list(itertools.islice(seeds, CALLERS)))
            samples.append(sample_at_rest(server, watcher, folder))
            print(f"after {done.total()} errands: {samples[-1]}")

        # gRPC adds threads when it is short of them, and ends them only after 20 s with no call.
        early, late = samples[0], samples[-1]
        eventually(lambda: server.threads() <= early.threads, seconds=120)
        print(f"when idle: {server.threads()} threads")

    assert late.descriptors <= early.descriptors
    assert late.resident_bytes <= early.resident_bytes + HEAP_SLACK
    return done, late


def kill_under_appends(server, restart):
    """Returns the next server, which has every row that was answered, and at most one more."""
    rows = server.client.put("log", np.zeros((0, 1024), "int64"))
    threading.Timer(0.3, server.process.kill).start()
    with pytest.raises(tensift.UnreachableError):  # noqa: PT012
        for answered in itertools.count():
            rows.append(np.full((1, 1024), answered))
    server = restart("--memory-limit", MEMORY_LIMIT)
    found = server.client["log"].numpy()
    assert len(found) in (answered, answered + 1)
    assert (found == np.arange(len(found))[:, None]).all()
    del server.client["log"]
    return server


@pytest.mark.parametrize(
    ("lives", "rounds", "seconds"), [(2, 2, 0.5), pytest.param(4, 5, 60, marks=pytest.mark.full)]
)
def test_mixed_work_gets_right_results_and_leaves_nothing(
    restart, tmp_path, lives, rounds, seconds
):
    server, folder = restart("--memory-limit", MEMORY_LIMIT), tmp_path / "data"
    done, ends, seeds = collections.Counter(), [], itertools.count()
    for _ in range(lives):
        errands, end = live(server, folder, rounds, seconds, seeds)
        done += errands
        ends.append(end)
        server = kill_under_appends(server, restart)
    print(dict(done))

    assert ends[-1].disk_bytes <= ends[0].disk_bytes + DISK_SLACK
    assert all(done[errand.__name__] for errand in ERRANDS)
    assert done["overloaded"] < done.total() / 10
    assert server.client.namespaces() == []
    assert not list(folder.glob("*.safetensors"))
    assert server.stop() == 0
