"""The Watch call as any client sees it, and watches through a server's changes of state."""

import re
import signal
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import tensift
from tensift._wire import message_class
from tests.e2e.wire import MIB, Caller, eventually, message, refusal
from tests.server_process import PROGRAMS

LOAD = [{"load": {"name": "t"}}]


def watch_request(steps=LOAD, seen=None, **fields):
    request = message("WatchRequest", program={"steps": steps, **fields}, seen_versions=seen or {})
    return request.SerializeToString()


def parts(call):
    return map(message_class("ExecuteStreamResponse").FromString, call)


def first_element(part):
    assert part.ends_answer
    return int(np.frombuffer(part.header.outputs["result"].data, np.int64)[0])


def ending(call):
    with pytest.raises(grpc.RpcError) as error:
        list(call)
    return refusal(error.value)[1:]


@pytest.fixture
def start(start_server):
    """Starts a server with a tensor `t`, and gives it a `client` and a count of its `watches`."""

    def start(*flags, token=None):
        server = start_server("--admin-listen", "127.0.0.1:0", *flags)
        page = f"http://{re.search(r'admin on ([0-9.:]+)', server.log())[1]}/metrics"

        def watches():
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(page) as text:
                return int(re.search(rb"^tensift_watches (\d+)", text.read(), re.MULTILINE)[1])

        server.watches, server.client = watches, tensift.Client(server.address, token, timeout=60)
        if "t" not in server.client:
            server.client.put("t", [0])
        return server

    return start


def test_it_answers_now_and_after_each_change_of_its_tensors(start):
    server = start()
    t = server.client["t"]
    with Caller(server.address) as caller:
        call = caller.open("Watch", watch_request(), None)
        answers = parts(call)
        for value in range(3):
            answer = next(answers)
            assert first_element(answer) == value
            assert [it.version for it in answer.header.residents] == [t.describe().version]
            server.client.put("other", [value])
            t += 1
        assert first_element(next(answers)) == 3

        resumed = parts(caller.open("Watch", watch_request(seen={"t": t.describe().version}), None))
        eventually(lambda: server.watches() == 2)
        t.append(np.ones(MIB // 4, int))
        for stream in (answers, resumed):
            assert [next(stream).ends_answer for _ in range(4)] == [False, False, False, True]
        del server.client["t"]
        assert ending(call) == (
            "NOT_FOUND",
            'step 0 (load): there is no tensor "t" in namespace "default"',
        )


def test_a_slow_watcher_holds_no_writer_and_no_memory_and_gets_the_last_state(start):
    server = start("--stall-timeout", "200ms", "--in-memory")
    t = server.client.put("t", np.zeros(4096, int))
    with Caller(server.address) as caller:
        answers = parts(caller.open("Watch", watch_request(), None))
        seen = [first_element(next(answers))]
        for _ in range(500):
            t += 1
        time.sleep(0.6)
        assert caller.memory_used() == 4096 * 8 + 3072
        while seen[-1] != 500:
            seen.append(first_element(next(answers)))
    assert seen == sorted(set(seen))
    assert len(seen) < 20


def test_an_unread_answer_gives_way_to_a_write_that_has_no_room_to_copy_it(start):
    server = start("--memory-limit", "64MiB", "--device", "cpu", "--in-memory")
    client = tensift.Client(server.address, retries=0)
    t = client.put("t", np.zeros(44 * MIB, np.uint8))
    with Caller(server.address) as caller:
        call = caller.open("Watch", watch_request(), None)
        assert next(call)
        t += 1
        assert caller.memory_used() < 48 * MIB
        assert ending(call)[0] == "UNREACHABLE"

    def follow():
        for reply in answers:
            assert reply.outputs[0].min() == reply.outputs[0].max()
            if reply.outputs[0][0] == 11:
                return True
        return False

    next(answers := server.client.watch(server.client["t"], timeout=120))
    with ThreadPoolExecutor() as pool:
        followed = pool.submit(follow)
        for _ in range(10):
            t += 1
        assert followed.result()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"steps": [*LOAD, {"store": {"name": "u", "value": "result"}}]}, "only reads"),
        ({"steps": [*LOAD, {"append": {"name": "t", "rows": "result"}}]}, "only reads"),
        ({"outputs": [{"name": "result", "keep": "KEEP_ALWAYS"}]}, "only reads"),
        ({"release": ["id"]}, "only reads"),
        ({"steps": [{"full": {"value": {"scalar": {"int_value": 1}}}}]}, "nothing to watch"),
        ({"steps": []}, "no steps"),
    ],
)
def test_a_program_that_cannot_be_watched_is_refused(client, fields, words):
    before = client.put("t", [0]).describe()
    with Caller(client.address) as caller:
        _, reason, text = caller.refused(
            "Watch", watch_request(namespace=client.namespace, **fields)
        )
    assert (reason, client.list()) == ("INVALID_PROGRAM", [before])
    assert words in text


def test_watches_have_limits_of_their_own(start):
    server = start("--max-watches", "20", "--max-calls", "2")
    operand = {"x": {"dtype": "DTYPE_UINT8", "shape": [3 * MIB], "data": "A" * 4 * MIB}}
    with Caller(server.address) as caller:
        calls = []
        for request in [watch_request(inputs=operand)] * 10 + [watch_request()] * 10:
            calls.append(caller.open("Watch", request, None))
            assert next(calls[-1])
            if len(calls) == 10:
                assert "make its operands resident" in caller.refused("Watch", request)[2]
        _, reason, text = caller.refused("Watch", watch_request())
        assert (reason, "20 watches, by --max-watches" in text) == ("OVERLOADED", True)
        server.client["t"][0] = 1
        assert {first_element(next(parts(call))) for call in calls} == {1}
        calls[0].cancel()
        eventually(lambda: server.watches() == 19)
        assert next(caller.open("Watch", watch_request(inputs=operand), None))


def test_an_expiry_ends_a_watch(client):
    answers = client.watch(client.put("t", [0]), timeout=60)
    next(answers)
    client.put("t", client["t"], ttl=0.3)
    with pytest.raises(tensift.NotFoundError):
        list(answers)


def test_a_token_that_is_revoked_or_narrowed_ends_its_watches(start, tmp_path):
    names = [f"{name}-0123456789-abcdef" for name in ("kept", "revoked", "narrowed", "widened")]
    (tmp_path / "tokens").write_text("\n".join(names) + " read-only")
    server = start("--token-file", tmp_path / "tokens", token=names[0])
    watches = [tensift.Client(server.address, name, timeout=60) for name in names]
    watches = [client.watch(client["t"], timeout=60) for client in watches]
    with ThreadPoolExecutor() as pool:
        assert [next(watch).outputs[0] for watch in watches] == [0] * 4
        kept, revoked, narrowed, widened = (pool.submit(next, watch) for watch in watches)
        eventually(lambda: server.watches() == 4)
        (tmp_path / "tokens").write_text(f"{names[0]}\n{names[2]} namespaces=other\n{names[3]}")
        server.process.send_signal(signal.SIGHUP)
        assert revoked.exception().reason == "UNAUTHENTICATED"
        assert narrowed.exception().reason == "PERMISSION_DENIED"
        server.client["t"][0] = 1
        assert kept.result().outputs[0] == widened.result().outputs[0] == 1


def test_a_stop_does_not_wait_for_watches(start):
    server = start("--grace-period", "10m")
    large = server.client.put("large", np.zeros(4096, int))
    with Caller(server.address) as caller:
        idle = caller.open("Watch", watch_request(), None)
        assert next(idle)
        assert next(caller.open("Watch", watch_request([{"load": {"name": "large"}}]), None))
        for _ in range(50):  # More than its unread stream takes.
            large += 1
        server.client.close()
        with ThreadPoolExecutor() as pool:
            stopped = pool.submit(server.stop)
            assert ending(idle) == ("UNREACHABLE", "the server is stopping")
            assert stopped.result() == 0


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_client_resumes_after_restarts(start, tmp_path, end):
    flags = "--data-dir", tmp_path / "data", "--listen", f"unix:{tmp_path}/socket"
    server = start(*flags)
    client = tensift.Client(server.address, retries=1, timeout=5)
    answers = client.watch(client["t"], timeout=120)
    assert next(answers).outputs[0] == 0
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(next, answers)
        for _ in range(3):
            eventually(lambda server=server: server.watches() == 1)
            getattr(server, end)()
            server = start(*flags)
        server.client["t"][0] = 1
        assert answer.result().outputs[0] == 1


def test_one_clients_many_watches_leave_room_for_its_other_calls(start):
    server = start("--max-calls-per-connection", "100")
    t = server.client["t"]
    watches = [server.client.watch(t[0], timeout=120) for _ in range(150)]
    assert {int(next(watch).outputs[0]) for watch in watches} == {0}
    with ThreadPoolExecutor(len(watches)) as pool:
        answers = [pool.submit(next, watch) for watch in watches]
        eventually(lambda: server.watches() == len(watches))
        t += 1
        assert {int(answer.result().outputs[0]) for answer in answers} == {1}


def test_the_command_line_resumes_too(start, tmp_path):
    flags = "--data-dir", tmp_path / "data", "--listen", f"unix:{tmp_path}/socket"
    server = start(*flags)
    command = [PROGRAMS / "tensift", "--server", server.address, "watch", "@t[0]", "--count", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--timeout", "2m"], text=True, **pipes) as watch:
        assert watch.stdout.readline() == "0\n"
        eventually(lambda: server.watches() == 1)
        server.stop()
        start(*flags).client["t"][0] = 1
        output, errors = watch.communicate()
    assert (watch.returncode, output) == (0, "1\n")
    assert errors.startswith("tensift: trying again after: ")
