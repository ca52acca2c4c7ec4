"""Replicas come and go behind HAProxy, while `tensift loadtest --verify` calls with no retries."""

import contextlib
import json
import subprocess

from tests.deploy.hosts import new_host, running
from tests.e2e.wire import eventually
from tests.server_process import PROGRAMS


@contextlib.contextmanager
def load(stack):
    """Yields a list that afterwards holds two reports: of single messages, and of streams."""
    command = [PROGRAMS / "tensift", "loadtest", "--server", stack.address, "--verify"]
    command += ["--op", "select,assign", "--concurrency", "3", "--format", "json"]
    command += ["--warmup", "0s", "--duration", "3m", "--retries", "0"]
    options = {"stdout": subprocess.PIPE, "env": {"TENSIFT_TOKEN": stack.token}}
    with (
        running(*command, "--shape", "1024", "--rpc", "unary", **options) as small,
        running(*command, "--shape", "512,1024", "--rpc", "bidi", **options) as large,
    ):
        for replica in stack.replicas:
            takes_traffic(replica)
        reports = []
        yield reports
        for tester in (small, large):
            assert tester.poll() is None, "the load ended early"
            tester.terminate()
            reports.append(json.loads(tester.communicate(timeout=60)[0]))


def takes_traffic(replica):
    """Waits until it has answered a few more calls of each tester."""
    before = len(replica.log())

    def answered(method):
        lines = replica.log()[before:].splitlines()
        return sum(f"method={method} " in line and "status=OK" in line for line in lines)

    eventually(lambda: min(answered("Execute"), answered("ExecuteBidi")) >= 3)


def assert_flawless(reports):
    for report in reports:
        assert report["errors"] == 0, report["errors_by_reason"]
        assert report["wrong_results"] == 0


def test_a_rolling_restart_fails_no_request(stack):
    with load(stack.start_balanced()) as reports:
        for old in stack.replicas:
            assert old.stop() == 0
            takes_traffic(stack.start("replica", old.host))
    assert_flawless(reports)


def test_killing_a_replica_gives_no_wrong_result(stack):
    with load(stack.start_balanced()) as reports:
        victim, *survivors = stack.replicas
        victim.kill()
        eventually(lambda: stack.replicas_in("DOWN") == 1)
        for replica in survivors:
            takes_traffic(replica)
    assert [report["wrong_results"] for report in reports] == [0, 0]


def test_a_replica_added_during_the_run_takes_traffic(stack):
    with load(stack.start_balanced()) as reports:
        host = new_host()
        stack.dns.hosts.append(host)  # As with a container, the address comes before the server.
        eventually(lambda: stack.replicas_in("DOWN") == 1)
        takes_traffic(stack.start("replica", host))
    assert_flawless(reports)
