"""The package as pip builds and installs it, and as a type checker sees it."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOT = Path(__file__).parents[3]
PACKAGE = ROOT / "client/python"


def run(*command, **options):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout


def test_the_descriptors_are_those_of_the_proto_files():
    fresh = run("buf", "build", "--exclude-source-info", "--as-file-descriptor-set", "-o", "-")
    shipped = (PACKAGE / "tensift/protocol.binpb").read_bytes()
    parse = FileDescriptorSet.FromString
    assert parse(shipped) == parse(fresh), "run ./dev lint --fix"


@pytest.mark.xdist_group("packages")  # Those build in the folder that this copies.
def test_with_the_oldest_supported_versions(tmp_path):
    """The rest of the suite runs with the newest."""
    project = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]
    oldest = [requirement.replace(">=", "==") for requirement in project["dependencies"]]
    source = shutil.copytree(PACKAGE, tmp_path / "source", ignore=shutil.ignore_patterns("build"))
    python = tmp_path / "venv/bin/python"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    base = shutil.which("python3.11", path=os.defpath) or sys.executable
    run(base, "-m", "venv", "--without-pip", tmp_path / "venv")
    install = (sys.executable, "-m", "pip", "--python", python, "install", "--no-compile")
    run(*install, "--only-binary=:all:", source, "pytest", "tblib", *oldest, env=env)
    tests = [Path(__file__).with_name(f"test_{name}.py") for name in ("arrays", "asyncio", "calls")]
    run(python, "-m", "pytest", "-p", "no:cacheprovider", "-k", "not dtype", *tests, env=env)


USE = """
from collections.abc import Sequence
from typing import assert_type
import tensift

def blocking(c: tensift.Client) -> None:
    t = assert_type(c.put("t", [1]), tensift.Tensor)
    assert_type(t[(t > 0) & ~t.isnan()] * 2, tensift.Tensor)
    assert_type(c.list(), Sequence[tensift.Resident])
    c.masked_select([1], [True], start_axis="0")  # type: ignore[arg-type]
    c.masked_select([1], [True], timeout="1")  # type: ignore[arg-type]

async def awaiting(c: tensift.AsyncClient) -> None:
    t = assert_type(await c.put("t", [1]), tensift.AsyncTensor)
    assert_type(await t.write(t < 0, 0), tensift.Resident)
    assert_type(await t.shape, tuple[int, ...])
"""


def test_a_type_checker_tells_the_two_clients_apart(tmp_path):
    (use := tmp_path / "use.py").write_text(USE)
    run(sys.executable, "-m", "mypy", use, env=os.environ | {"MYPYPATH": str(PACKAGE)})
