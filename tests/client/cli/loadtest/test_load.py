"""The loops, the sweep, thresholds, retries and Ctrl-C. Only lower bounds on time are asserted."""

import contextlib
import json
import signal
import threading
import time

import grpc
import pytest

from tests.e2e.wire import eventually


@contextlib.contextmanager
def under_way(cli, server, line):
    """A load test of `server` that is past its trial request."""
    words = ["--warmup", "0", "--format", "json", "--server", server.address, *line.split()]
    with cli.start("loadtest", *words) as process:
        try:
            eventually(lambda: server.log().count("masked_select") >= 3)
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def report_of(process, code=0):
    output, errors = process.communicate(timeout=120)
    assert process.returncode == code, errors
    return json.loads(output)


def delay_replies(relay, seconds):
    """Makes the relay a server that answers one request at a time."""
    turn = threading.Lock()

    def edit(_, reply):
        with turn:
            time.sleep(seconds)
        return reply

    relay.edit = edit


def fail_after_the_trial(relay, *failure):
    def edit(call, reply):
        if call.method == "Execute":
            relay.edit = lambda _, later: later
            relay.fail(*failure)
        return reply

    relay.edit = edit


def test_a_paused_server_appears_in_the_open_loops_percentiles(cli, start_server):
    server = start_server()
    # With one caller, only one request is in flight during the pause. The rest wait unsent.
    with under_way(cli, server, "--rate 200 --concurrency 1 --requests 100000") as process:
        with paused(server.process):
            time.sleep(1)
        answered = server.log().count("masked_select")
        eventually(lambda: server.log().count("masked_select") >= answered + 200)
        process.send_signal(signal.SIGINT)
        report = report_of(process)
    # A hundred requests fell due in the pause's first half, and each waited half a second or more.
    assert report["requests"] < 9000
    assert report["latency_ms"]["p99"] > 500
    assert report["latency_ms"]["max"] > 950
    assert report["tester"]["requests_without_free_caller"] >= 190
    assert any("raise --concurrency" in warning for warning in report["warnings"])
    assert any(interval["requests"] == 0 for interval in report["timeline"])


def test_a_closed_loop_waits_for_each_reply(cli, relay):
    delay_replies(relay, 0.02)
    report = cli.loadtest(f"--concurrency 2 --duration 500ms --server {relay.address}")
    assert 0 < report["requests"] == len(relay.calls) - 3  # Two greetings and a trial.
    assert report["seconds"] > 0.49
    assert report["requests_per_second"] <= 50
    assert report["requests_per_second"] == pytest.approx(
        report["requests"] / report["seconds"], 1e-3
    )
    latency = list(report["latency_ms"].values())
    assert latency[0] >= 20
    assert latency[2:] == sorted(latency[2:])
    assert 0 < report["server_compute_ms"]["p50"] < report["latency_ms"]["p50"]
    assert report["server_peak_bytes"]["max"] >= 4096
    assert sum(interval["requests"] for interval in report["timeline"]) == report["requests"]


def test_an_open_loop_offers_its_rate(cli):
    report = cli.loadtest("--rate 400 --duration 500ms")
    assert report["requests"] == 200
    assert report["seconds"] >= 0.5
    line = "--rate 2000 --duration 100ms --arrivals poisson --seed"
    counts = [cli.loadtest(line, seed)["requests"] for seed in "1234"]
    assert len(set(counts)) > 1
    assert counts == pytest.approx([200] * 4, abs=60)


def test_the_warm_up_stays_out_of_the_figures(cli, relay):
    report = cli.loadtest(f"--rate 100 --requests 5 --warmup 200ms --server {relay.address}")
    assert report["requests"] == 5
    assert relay.take_methods().count("Execute") > 1 + 5


def test_an_impossible_rate_ends_and_counts_what_was_never_sent(cli):
    report = cli.loadtest(
        "--rate 1000000 --concurrency 1 --duration 200ms --max-errors 50%", code=13
    )
    assert report["requests"] == 200_000
    assert report["errors_by_reason"]["NOT_SENT"]["count"] == report["errors"]
    assert report["latency_ms"]["p50"] > 1000


def test_a_request_that_times_out_is_an_error_with_a_latency(cli, relay):
    delay_replies(relay, 0.2)
    report = cli.loadtest(f"--requests 2 --timeout 50ms --server {relay.address}", code=13)
    assert report["errors_by_reason"]["DEADLINE_EXCEEDED"]["count"] == 2
    assert report["latency_ms"]["min"] > 45
    assert report["failures"] == ["no request succeeded (DEADLINE_EXCEEDED)"]


@pytest.mark.parametrize(
    ("threshold", "miss"),
    [
        ("", None),
        ("--max-errors 2 --max-p99 1m", None),
        ("--max-errors 20%", None),
        ("--max-errors 1", "2 of 10 requests failed, more than 1"),
        ("--max-errors 19.5%", "2 of 10 requests failed, more than 19.5%"),
        ("--max-p99 1m", "2 of 10 requests failed, more than 1% (OVERLOADED)"),
        ("--max-p99 1us --max-errors 2", "above 1 µs"),
    ],
)
def test_thresholds_set_the_exit_code(cli, relay, threshold, miss):
    fail_after_the_trial(
        relay, 2, grpc.StatusCode.RESOURCE_EXHAUSTED, [("tensift-reason", "OVERLOADED")]
    )
    line = f"--requests 10 --server {relay.address} {threshold}"
    report = cli.loadtest(line, code=13 if miss else 0)
    assert report["errors_by_reason"] == {
        "OVERLOADED": {"count": 2, "first_message": "the relay says no"}
    }
    assert [miss in text for text in report["failures"]] == ([True] if miss else [])


def test_quick_refusals_do_not_pass_for_quick_answers(cli, relay):
    delay_replies(relay, 0.2)
    slow = relay.edit

    def edit(call, reply):
        if call.method == "Execute":
            relay.edit = slow
            relay.fail(8, grpc.StatusCode.UNAVAILABLE)
        return reply

    relay.edit = edit
    report = cli.loadtest(f"--requests 10 --server {relay.address}")
    assert (report["successes"], report["errors"]) == (2, 8)
    assert report["latency_ms"]["min"] >= 200


def test_a_pass_does_not_hide_errors(cli, relay):
    fail_after_the_trial(relay, 1, grpc.StatusCode.UNAVAILABLE)
    text = cli(
        "loadtest", "--warmup", "0", "--requests", "3", "--verify", "--server", relay.address
    )
    assert text.endswith("but 1 request failed, which --max-errors can limit")


def test_a_retry_is_counted_and_its_time_shows(cli, relay):
    fail_after_the_trial(relay, 2, grpc.StatusCode.UNAVAILABLE)
    report = cli.loadtest(f"--requests 3 --retries 5 --max-errors 0 --server {relay.address}")
    assert (report["requests"], report["errors"], report["retries"]) == (3, 0, 2)
    assert report["retries_by_reason"]["UNREACHABLE"]["count"] == 2
    assert report["latency_ms"]["max"] >= 150


def test_a_sweep_closes_in_on_what_the_server_can_do(cli, relay):
    delay_replies(relay, 0.02)
    line = f"--sweep --rate 10 --max-p99 1m --duration 400ms --server {relay.address}"
    report = cli.loadtest(line)
    highest, steps = report["sweep"]["highest_rate"], report["sweep"]["steps"]
    assert report["settings"]["rate"] == highest < 60
    assert all(step["held"] == (step["rate"] <= highest) for step in steps)
    above = next(step for step in steps if not step["held"])
    assert above["rate"] <= 1.05 * highest
    assert above["failures"] == ["the replies fell behind"]


def test_one_hiccup_does_not_end_a_sweep(cli, relay):
    refusals = [1, 1000]  # After the trial, and after the first step's one request has passed.

    def edit(call, reply):
        if call.method == "Execute":
            overloaded = [("tensift-reason", "OVERLOADED")]
            relay.fail(refusals.pop(0), grpc.StatusCode.RESOURCE_EXHAUSTED, overloaded)
        return reply

    relay.edit = edit
    report = cli.loadtest(
        f"--sweep --rate 2 --max-p99 1m --duration 500ms --server {relay.address}"
    )
    assert report["sweep"]["highest_rate"] == 2
    assert "At 2 a second, only the second try held" in report["warnings"][0]
    assert "OVERLOADED" in report["warnings"][0]


@pytest.mark.parametrize("load", ["--rate 5", "--rate 100 --concurrency 2 --retries 4"])
def test_a_sweep_does_not_take_a_crash_for_the_limit(cli, start_server, load):
    server = start_server()
    with under_way(cli, server, f"--sweep {load} --max-p99 1m --duration 1s") as process:
        eventually(lambda: server.log().count("masked_select") > 7)
        server.kill()
        report = report_of(process, 13)
    assert report["failures"][0].startswith("a server was lost at ")
    assert any("UNREACHABLE" in step["errors_by_reason"] for step in report["sweep"]["steps"])


def test_writes_that_cannot_be_fetched_are_not_called_verified(cli, start_server):
    server = start_server()
    line = "--resident --op select,fill --verify --duration 1h --retries 0"
    with under_way(cli, server, line) as process:
        server.kill()
        process.send_signal(signal.SIGINT)
        assert "went unverified" in report_of(process, 13)["failures"][0]


@pytest.mark.parametrize("threshold", ["--max-errors 0", "--sweep --rate 100 --max-p99 1m"])
def test_an_interrupted_test_proves_no_threshold(cli, start_server, threshold):
    with under_way(cli, start_server(), f"--duration 1h {threshold}") as process:
        process.send_signal(signal.SIGTERM)
        (failure,) = report_of(process, 13)["failures"]
    assert "interrupted" in failure


def test_a_sweep_fails_if_no_rate_holds(cli):
    report = cli.loadtest("--sweep --max-p99 1us --duration 50ms", code=13)
    assert report["sweep"]["highest_rate"] is None
    assert report["failures"][0].startswith("no rate held")
    lowest = report["sweep"]["steps"][0]["rate"]
    assert report["warnings"][-1].startswith(
        f"At {lowest:g} a second: With fewer than 100 requests"
    )


def test_warns_when_the_tester_is_what_holds_things_up(cli, start_server):
    server = start_server()
    with under_way(cli, server, "--rate 200 --concurrency 256 --requests 100000") as process:
        with paused(process):
            time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert any("it woke" in warning for warning in report_of(process)["warnings"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_reports_and_clears_up(cli, start_server, number):
    server = start_server()
    with under_way(cli, server, "--resident --op select,fill --duration 1h") as process:
        rows = cli("ls", "--server", server.address).splitlines()[1:]
        assert len(rows) == 3
        assert all(row.startswith("loadtest/") and row.split()[-1] != "-" for row in rows)  # A TTL.
        process.send_signal(number)
        report = report_of(process)
    assert (report["interrupted"], report["errors"]) == (True, 0)
    assert report["requests"] > 0
    assert cli("ls", "--server", server.address) == ""


def test_ctrl_c_in_the_warm_up_reports_that_nothing_was_measured(cli, start_server):
    with under_way(cli, start_server(), "--warmup 1h -o report.html") as process:
        process.send_signal(signal.SIGINT)
        report = report_of(process, 13)
    assert (report["requests"], report["seconds"], report["warnings"]) == (0, 0, [])
    assert report["latency_ms"] is None


def test_ctrl_c_does_not_wait_for_a_server_that_hangs(cli, start_server):
    server = start_server()
    with (
        under_way(cli, server, "--rate 100 --duration 1h --timeout 1h") as process,
        paused(server.process),
    ):
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        report = report_of(process)
    assert report["errors_by_reason"]["CANCELLED"]["count"] > 0
    assert report["latency_ms"]["max"] > 2000
