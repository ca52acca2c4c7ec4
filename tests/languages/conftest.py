import contextlib
import os
import socket

import pytest

from tests.client.relay import Relay
from tests.languages.projects import CLIENTS, build_projects, puppet_command
from tests.languages.puppet import Puppet


@pytest.fixture(scope="session")
def projects(tmp_path_factory):
    return build_projects(tmp_path_factory.mktemp("projects"))


@pytest.fixture(scope="session")
def web_proxy():
    """A port that accepts connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="session", params=CLIENTS)
def puppet(request, projects, web_proxy):
    """Each client in turn. Every variable that could name a proxy does."""
    port = web_proxy.getsockname()[1]
    env = {name: text for name, text in os.environ.items() if "proxy" not in name.lower()}
    for name in ("http_proxy", "https_proxy", "grpc_proxy", "all_proxy"):
        env[name] = env[name.upper()] = f"http://127.0.0.1:{port}"
    env["JDK_JAVA_OPTIONS"] = (
        f"-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port} -Dhttp.nonProxyHosts="
    )
    with contextlib.closing(Puppet(puppet_command(request.param, projects), env)) as started:
        yield started


@pytest.fixture
def relay(server):
    with contextlib.closing(Relay(server.address)) as started:
        yield started
