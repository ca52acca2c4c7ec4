"""gRPC's health service."""

import json
import signal
import subprocess

import grpc

from tests.e2e.test_monitoring import samples
from tests.e2e.wire import Caller, eventually

HEALTH = "grpc.health.v1.Health"
SERVING, NOT_SERVING, UNKNOWN_SERVICE = b"\x08\x01", b"\x08\x02", b"\x08\x03"
WATCHES = 'tensift_request_seconds_count{device="none",operation="Watch"}'


def listed(server):
    command = ["grpcurl", "-plaintext", server.address, f"{HEALTH}/List"]
    statuses = json.loads(subprocess.check_output(command, timeout=60))["statuses"]
    return {service: answer["status"] for service, answer in statuses.items()}


def test_list_has_each_service_and_follows_a_drain(start_server):
    server = start_server("--drain-delay", "1h")
    services = ["", "tensift.v1.TensorService"]
    try:
        assert listed(server) == dict.fromkeys(services, "SERVING")
        server.process.terminate()
        eventually(lambda: listed(server) == dict.fromkeys(services, "NOT_SERVING"))
    finally:
        server.kill()


def test_list_needs_no_token(start_server, tmp_path):
    (tmp_path / "tokens").write_text("0123456789abcdef")
    with Caller(start_server("--token-file", tmp_path / "tokens").address) as caller:
        (reply,) = caller.call("List", b"", service=HEALTH)
    assert reply.count(SERVING) == 2


def test_watches_stay_open_through_a_drain(start_server):
    server = start_server("--drain-delay", "1h", "--admin-listen", "127.0.0.1:0")
    config = {
        "loadBalancingConfig": [{"round_robin": {}}],
        "healthCheckConfig": {"serviceName": ""},
    }
    options = [("grpc.service_config", json.dumps(config))]
    states = []
    try:
        with Caller(server.address) as caller, grpc.insecure_channel(server.address, options) as lb:
            lb.subscribe(states.append, try_to_connect=True)
            eventually(lambda: grpc.ChannelConnectivity.READY in states)
            early = caller.open("Watch", b"", None, service=HEALTH)
            unknown = caller.open("Watch", b"\x0a\x01x", None, service=HEALTH)
            assert (next(early), next(unknown)) == (SERVING, UNKNOWN_SERVICE)

            server.process.terminate()
            assert next(early) == NOT_SERVING
            late = caller.open("Watch", b"", None, service=HEALTH)
            assert next(late) == NOT_SERVING
            eventually(lambda: states[-1] == grpc.ChannelConnectivity.TRANSIENT_FAILURE)
            now = samples(server)
            assert (now[WATCHES], now["tensift_requests_in_flight"]) == (0, 4)

            late.cancel()
            eventually(lambda: samples(server)[WATCHES] == 1)
            lb.unsubscribe(states.append)
    finally:
        server.kill()


def test_watches_do_not_hold_up_a_stop(start_server):
    server = start_server("--grace-period", "1h")
    with Caller(server.address) as caller:
        known = caller.open("Watch", b"", None, service=HEALTH)
        unknown = caller.open("Watch", b"\x0a\x01x", None, service=HEALTH)
        assert (next(known), next(unknown)) == (SERVING, UNKNOWN_SERVICE)
        server.process.send_signal(signal.SIGINT)
        assert (list(known), list(unknown)) == ([NOT_SERVING], [])
        assert server.process.wait(timeout=60) == 0
