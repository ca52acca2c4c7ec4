"""TLS, tokens, request ids and retries, which the CLI has from the C++ library."""

import grpc
import pytest

from tests.certificates import issue
from tests.e2e.wire import eventually

OVERLOADED = [("tensift-reason", "OVERLOADED"), ("grpc-retry-pushback-ms", "10")]


def test_tls_with_a_client_certificate_and_a_token(cli, start_server, tmp_path):
    ca, _ = issue(tmp_path, "ca")
    cert, key = issue(tmp_path, "server", "ca")
    issue(tmp_path, "client", "ca")
    (tmp_path / "tokens").write_text("reader-0123456789 read-only")
    flags = ["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca]
    server = start_server(*flags, "--token-file", tmp_path / "tokens")
    cli.env["TENSIFT_SERVER"] = server.address
    assert "TLS" in cli.refusal(5, "ls")
    assert "TLS" in cli.refusal(5, "ls", "--tls")
    assert "ca.key" in cli.refusal(3, "ls", "--tls-ca", "ca.key")
    assert "both" in cli.refusal(2, "ls", "--tls-client-cert", "client.pem")

    cli.env |= {"TENSIFT_TLS_CA": "ca.pem", "TENSIFT_TLS_CLIENT_CERT": "client.pem"}
    cli.env |= {"TENSIFT_TLS_CLIENT_KEY": "client.key"}
    assert "needs a token" in cli.refusal(11, "ls")
    cli.env["TENSIFT_TOKEN"] = "reader-0123456789"
    assert "TLS" in cli.refusal(5, "ls", "--tls-server-name", "elsewhere")
    assert "read-only" in cli.refusal(11, "put", "t", "[1]")
    assert cli("select", "[1,2]", "[False,True]", "--request-id", "job-7") == "[2]"
    eventually(lambda: "request_id=job-7" in server.log())
    assert "x-request-id" in cli.refusal(2, "ls", "--request-id", "a\nb")


@pytest.mark.parametrize("command", [("put", "t", "[1]"), ("nonzero", "[1]"), ("ls",)])
def test_repeats_a_call_to_an_overloaded_server(cli, relay, command):
    cli.env["TENSIFT_SERVER"] = relay.address
    relay.fail(2, grpc.StatusCode.RESOURCE_EXHAUSTED, OVERLOADED)
    cli(*command)
    assert len(relay.take_methods()) == 3
    relay.fail(1, grpc.StatusCode.RESOURCE_EXHAUSTED, OVERLOADED)
    cli.refusal(8, *command, "--retries", "0")


def test_repeats_its_first_call_if_that_breaks_on_the_way(cli, relay):
    relay.fail(1, grpc.StatusCode.UNAVAILABLE)
    assert cli("select", "[1,2]", "[False,True]", "--server", relay.address) == "[2]"


def test_never_repeats_a_write_that_may_have_landed(cli, relay):
    cli.env["TENSIFT_SERVER"] = relay.address
    for command in (("put", "t", "[1]"), ("rm", "t")):
        relay.fail(1, grpc.StatusCode.UNAVAILABLE)
        assert "may or may not have landed" in cli.refusal(12, *command)
        assert len(relay.take_methods()) == 1
    relay.hang()
    cli.refusal(12, "put", "t", "[1]", "--timeout", "200ms")
