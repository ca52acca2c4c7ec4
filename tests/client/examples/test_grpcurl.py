"""The manual's grpcurl commands, and the standard services. It knows them by reflection."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.certificates import issue

ROOT = Path(__file__).parents[3]
# A command block, and the block straight after it that shows what it prints.
EXAMPLE = re.compile(r"```sh\n(.*?)```\n(?:\n```(?:json|text)\n(.*?)```)?", re.DOTALL)
TOKEN = "a-token-for-the-lab"


def bash(script, stdin=b"", **settings):
    """Returns standard output and standard error together."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("TENSIFT_")}
    return subprocess.run(
        ["bash", "-c", script],
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=ROOT,
        env=inherited | settings,
        timeout=120,
    ).stdout


def check_page(text, **settings):
    """Runs a page's commands in one shell. Spacing is free, and `...` is any text but braces."""
    commands, shown = zip(*EXAMPLE.findall(text), strict=True)
    assert any(shown)
    printed = bash("printf '\\0'\n".join(commands), **settings).decode().split("\0")
    for command, expected, actual in zip(commands, shown, printed, strict=True):
        pattern = re.escape("".join(expected.split())).replace(re.escape("..."), "[^{}]*")
        assert re.fullmatch(pattern, "".join(actual.split())), f"{command}\nprinted\n{actual}"


def grpcurl(server, arguments, flags=""):
    return bash(f"grpcurl -plaintext {flags} {server.address} {arguments}").decode()


def test_the_page_of_calls_with_a_token_and_tls(start_server, tmp_path):
    ca, _ = issue(tmp_path, "ca")
    cert, key = issue(tmp_path, "server", "ca")
    (tmp_path / "tokens").write_text(f"{TOKEN} namespaces=lab\n")
    server = start_server("--token-file", tmp_path / "tokens", "--tls-cert", cert, "--tls-key", key)
    check_page(
        (ROOT / "client/examples/grpcurl/README.md").read_text(),
        TENSIFT_SERVER=server.address,
        TENSIFT_TOKEN=TOKEN,
        TENSIFT_NAMESPACE="lab",
        TENSIFT_TLS_CA=str(ca),
    )


def test_the_protocol_page(server):
    check_page((ROOT / "docs/protocol.md").read_text().replace("localhost:50051", server.address))


def test_the_protocol_page_lists_each_reason_with_its_code():
    source = (ROOT / "core/base/error.cc").read_text()
    codes = dict(re.findall(r'"([A-Z_]+)", Code::k(\w+)', source))
    for made_by_clients in ("CANCELLED", "DEADLINE_EXCEEDED", "BAD_FILE"):
        del codes[made_by_clients]
    rows = re.findall(
        r"^\| `([A-Z_]+)` \| `([A-Z_]+)` \|", (ROOT / "docs/protocol.md").read_text(), re.M
    )
    assert {reason: code.title().replace("_", "") for reason, code in rows} == codes


@pytest.mark.parametrize("shape", [(), (2, 0), (131_072,), (200_001, 3)])
def test_elements_go_into_chunks_and_back(start_server, tmp_path, shape):
    server = start_server("--listen", f"unix:{tmp_path}/socket")
    x = np.random.default_rng(0).integers(2**63, size=shape)
    program = {
        "inputs": {"x": {"dtype": "DTYPE_INT64", "shape": shape}},
        "steps": [{"name": "other", "isnan": {"x": "x"}}],
        "outputs": [{"name": "other"}, {"name": "x"}],
    }
    script = f"""source client/examples/grpcurl/tensift.sh
        {{ echo '{json.dumps({"program": program})}'; to_chunks x; }} |
          call ExecuteBidi | from_chunks x"""
    assert bash(script, x.tobytes(), TENSIFT_SERVER=server.address) == x.tobytes()


def test_lists_and_describes_the_services(server):
    services = grpcurl(server, "list").split()
    assert "tensift.v1.TensorService" in services
    for service in services:
        assert "rpc " in grpcurl(server, f"describe {service}")


def test_health(server):
    check = "grpc.health.v1.Health/Check"
    assert json.loads(grpcurl(server, check)) == {"status": "SERVING"}
    assert "NotFound" in grpcurl(server, check, """-d '{"service": "other"}'""")
