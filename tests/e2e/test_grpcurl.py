"""Hand-written JSON through grpcurl, which knows the protocol only by reflection."""

import json
import re
import subprocess
from pathlib import Path

EXECUTE = "tensift.v1.TensorService/Execute"


def grpcurl(server, *arguments, request=None):
    data = ["-d", request] if request else []
    command = ["grpcurl", "-plaintext", *data, server.address, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_lists_and_describes_the_services(server):
    services = grpcurl(server, "list").stdout.split()
    assert "tensift.v1.TensorService" in services
    for service in services:
        assert "rpc " in grpcurl(server, "describe", service).stdout


def test_health(server):
    check = "grpc.health.v1.Health/Check"
    assert json.loads(grpcurl(server, check).stdout) == {"status": "SERVING"}
    assert "NotFound" in grpcurl(server, check, request='{"service": "other"}').stderr


def test_runs_the_example_in_the_manual(server):
    manual = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()
    request = re.search(r"-d '(.*?)'", manual, re.DOTALL)[1]
    reply = json.loads(grpcurl(server, EXECUTE, request=request).stdout)
    assert reply["outputs"] == {
        "result": {"dtype": "DTYPE_INT32", "shape": ["2"], "ints": ["1", "3"]}
    }
    assert reply["stats"]["device"] == "cpu"


def test_runs_several_steps(server):
    request = """{
      "inputs": {"x": {"dtype": "DTYPE_FLOAT32", "shape": [4], "floats": [1, "NaN", 3, 4]},
                 "grid": {"shape": [2, 2]}},
      "steps": [{"name": "bad", "isnan": {"x": "x"}},
                {"name": "clean", "masked_assign": {"x": "x", "mask": "bad",
                                                    "value": {"scalar": {"int_value": -1}}}},
                {"reshape_like": {"x": "clean", "like": "grid"}}],
      "encoding": "ENCODING_LISTS"}"""
    result = json.loads(grpcurl(server, EXECUTE, request=request).stdout)["outputs"]["result"]
    assert (result["shape"], result["floats"]) == (["2", "2"], [1, -1, 3, 4])


def test_shows_a_refusal(server):
    errors = grpcurl(server, EXECUTE, request='{"steps": [{"nonzero": {"x": "y"}}]}').stderr
    assert "InvalidArgument" in errors
    assert 'step 0 (nonzero): x names "y"' in errors
