import grpc
import pytest

from tests.certificates import issue
from tests.e2e.wire import Caller, eventually
from tests.server_process import fails_to_start


def connects(server, authority=None, cert=None, key=None):
    files = [file and file.read_bytes() for file in (authority, key, cert)]
    credentials = grpc.ssl_channel_credentials(*files) if authority else None
    with Caller(server.address, credentials=credentials) as caller:
        try:
            return bool(caller.call("GetServerInfo", b""))
        except grpc.RpcError:
            return False


@pytest.fixture
def authority(tmp_path):
    return issue(tmp_path, "ca")[0]


@pytest.fixture
def tls_flags(tmp_path, authority):
    cert, key = issue(tmp_path, "server", "ca")
    return ["--tls-cert", cert, "--tls-key", key]


def test_tls_takes_no_plain_text(start_server, authority, tls_flags):
    server = start_server(*tls_flags)
    assert connects(server, authority)
    assert not connects(server)


def test_mutual_tls_takes_only_the_authoritys_clients(start_server, tmp_path, authority, tls_flags):
    server = start_server(*tls_flags, "--tls-client-ca", authority)
    issue(tmp_path, "rival")
    assert connects(server, authority, *issue(tmp_path, "friend", "ca"))
    eventually(lambda: "caller=CN=friend" in server.log().replace('"', ""))
    assert not connects(server, authority, *issue(tmp_path, "stranger", "rival"))
    assert not connects(server, authority)


def test_certificates_are_reloaded(start_server, tmp_path, authority, tls_flags):
    server = start_server(*tls_flags)
    successor, _ = issue(tmp_path, "successor")
    cert, key = issue(tmp_path, "renewed", "successor")
    cert.replace(tmp_path / "server.pem")
    key.replace(tmp_path / "server.key")
    eventually(lambda: connects(server, successor))
    assert not connects(server, authority)


def test_bad_files_stop_the_start(tmp_path, tls_flags):
    cert, key = tls_flags[1::2]
    assert "both --tls-cert and --tls-key" in fails_to_start("--tls-cert", cert)
    assert "not a PEM certificate" in fails_to_start("--tls-cert", key, "--tls-key", cert)
    assert "key of --tls-cert" in fails_to_start(*tls_flags[:3], tmp_path / "ca.key")
    assert "No such file" in fails_to_start(*tls_flags, "--tls-client-ca", tmp_path / "absent")
