"""The `buf breaking` of `./dev lint`, on changed copies of the protocol."""

import re
import shutil

import pytest

from tests.packages.user import ROOT, refusal, run

[GUARD] = re.findall(r"^ *(buf breaking .*)$", (ROOT / "dev").read_text(), re.MULTILINE)
[REFRESH] = re.findall(r"\./dev exec (buf build .*)", (ROOT / "docs/install.md").read_text())


@pytest.fixture(autouse=True)
def _copy(tmp_path, monkeypatch):
    shutil.copy(ROOT / "buf.yaml", tmp_path)
    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    monkeypatch.chdir(tmp_path)


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "complaint"),
    [
        ("tensor", r"repeated int64 shape", "repeated int32 shape", "changed type"),
        ("tensor", r"repeated int64 shape", "repeated int64 sizes", "changed name"),
        ("tensor", r"DTYPE_BOOL = \d+", "DTYPE_BOOL = 99", "was deleted"),
        ("service", r"rpc Execute\(", "rpc Run(", 'RPC "Execute"'),
        ("service", r"java_package = \"", 'java_package = "other.', "java_package"),
    ],
)
def test_a_break_is_caught(tmp_path, file, pattern, replacement, complaint):
    edit(tmp_path / f"proto/tensift/v1/{file}.proto", pattern, replacement)
    assert complaint in refusal(*GUARD.split())


def test_a_new_field_passes_and_is_guarded_once_released(tmp_path):
    path = tmp_path / "proto/tensift/v1/tensor.proto"
    run(*REFRESH.split())
    edit(path, r"message Tensor \{", "message Tensor { string note = 999;")
    run(*GUARD.split())
    run(*REFRESH.split())
    edit(path, "string note = 999;", "")
    assert '"note"' in refusal(*GUARD.split())
