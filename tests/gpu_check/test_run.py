"""Runs the script's GPU branches on the PTX runner. NVIDIA's tools and PyTorch are stand-ins."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.server_process import ON_PTX, PROGRAMS

HERE = Path(__file__).parent
TESTS = PROGRAMS.parent / "tests"
REAL = {
    "tensift": PROGRAMS / "tensift",
    "tensiftd": ON_PTX / "tensiftd",
    "gpu_test": TESTS / "ptx_test",
    "gpu_benchmark": TESTS / "ptx_benchmark",
    "gpu_crossover": TESTS / "gpu_crossover",
    "gpu_server_test": TESTS / "gpu_server_test",
}
TORCH = """
class cuda:
    is_available = synchronize = lambda: True
def rand(size, device): return 0.5
def masked_select(x, mask): pass
"""
SUITES = (
    'if [ "$1" = --gtest_list_tests ]; then printf "First.\\n  A\\nSecond.\\n  B\\n"; exit; fi\n'
)


class Folder:
    """As `./dev gpu-check` makes it. Until told otherwise, each program succeeds at once."""

    def __init__(self, path):
        self.path = path
        (path / "bin").mkdir()
        for name in ("run", "torch_select.py"):
            (path / name).symlink_to(HERE / name)
        for name in (*REAL, "compute-sanitizer"):
            self.script(name, "")
        self.script("nvidia-smi", "echo Some card, 580.1")
        self.script("gpu_test", SUITES)
        self.script("tensiftd", "echo listening on 127.0.0.1:1; exec sleep 60")
        self.torch(TORCH)

    def script(self, name, text):
        (self.path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.path / "bin" / name).chmod(0o755)

    def torch(self, text):
        (self.path / "torch.py").write_text(text)

    def run(self, *arguments):
        with tarfile.open(self.path / "programs.tar.gz", "w:gz") as programs:
            programs.add(self.path / "bin", "bin")
        env = os.environ | {
            "PATH": f"{self.path / 'bin'}:{os.environ['PATH']}",
            "PYTHONPATH": str(self.path),
            "CUDA_HOME": str(self.path),
        }
        command = ["bash", self.path / "run", *arguments, self.path / "the results"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=3000)
        return done.returncode, done.stdout + done.stderr * (done.returncode == 2)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def summary(report):
    return report.split("== summary\n")[1]


def test_every_part_passes_and_the_report_is_short(folder):
    for name, program in REAL.items():
        folder.script(name, f'exec "{program}" "$@"')
    folder.script("compute-sanitizer", 'shift 4; exec "$@"')
    # The usual limits are for a card, and the runner is far slower.
    patience = ("--seconds", "2700")
    code, report = folder.run("--bits", "16", "--tuning", "threads=64,blocks=2", *patience)
    assert code == 0, report
    assert not re.search("FAILED|SKIPPED|tests skipped", report)
    for part in ("MoveTest", "in place, on cuda", "load test, on cuda", "racecheck"):
        assert re.search(f"^passed .*{part}", summary(report), re.MULTILINE)
    assert report.count("over torch.masked_select's") == 3
    assert "not a GPU" in report
    assert "Requests    256 in" in report
    assert len(report) < 10_000
    assert report.startswith((folder.path / "the results" / "report.txt").read_text())

    bodies = (HERE.parents[1] / "kernels/cuda/kernel.h").read_text().split("using Body =")[1]
    kernels = re.findall(r"\b[A-Z]\w+(?:<\w+>)?", bodies.split(";")[0])
    assert len(kernels) > 20
    for kernel in [*kernels, "PrefixSum", "SortPairs"]:
        assert re.search(rf" {kernel} +\d+\.\d{{3}}\b", report), kernel


def test_a_failure_is_shown_and_ends_nothing_else(folder):
    folder.script("gpu_test", SUITES + 'case "$2" in *First*) seq 1000; exit 7; esac')
    folder.script("tensiftd", "seq 100000 >&2; echo no good >&2")
    code, report = folder.run()
    assert code == 1
    assert "FAILED   First: exit status 7\npassed   Second" in summary(report)
    assert summary(report).count("on cuda: the server did not start") == 4
    assert "passed   compute-sanitizer's memcheck" in summary(report)
    assert "\n1\n2\n" in report
    assert "\n1000\n" in report
    assert "\nno good\n" in report
    assert len(report) < 3_000
    assert "\n50000\n" in (folder.path / "the results" / "log.txt").read_text()


def test_a_missed_target_is_no_failure(folder):
    folder.script("gpu_benchmark", '[ "$1" != kernels ] || echo "x[m] 0.5 MISSED"')
    code, report = folder.run()
    assert code == 0
    assert "missed   1 speed targets" in summary(report)


@pytest.mark.parametrize(
    ("torch", "words"),
    [
        (TORCH.replace("True", "False"), "python3 has no PyTorch that can use the GPU"),
        ("raise OSError", "PyTorch gave no times: exit status 1"),
    ],
)
def test_a_pytorch_that_cannot_run_is_skipped(folder, torch, words):
    folder.torch(torch)
    code, report = folder.run()
    assert code == 0
    assert f"SKIPPED  torch.masked_select: {words}" in summary(report)


def test_a_slow_pytorch_is_not_taken_for_none_and_the_report_comes_on_time(folder):
    folder.torch("import time; time.sleep(600)")
    code, report = folder.run("--seconds", "8")
    assert code == 1
    assert "torch.masked_select: PyTorch gave no times: stopped after" in summary(report)
    assert "FAILED   select and assign, whole: no time was left" in summary(report)


@pytest.mark.parametrize(("seconds", "limit"), [("300", 60), ("540", 60), ("1080", 120)])
def test_a_longer_run_gives_each_part_longer(folder, seconds, limit):
    folder.script("timeout", 'case "$*" in *First*) exit 124; esac; shift 3; exec "$@"')
    _, report = folder.run("--seconds", seconds)
    assert f"FAILED   First: stopped after {limit} s\npassed   Second" in summary(report)


def test_a_sanitizer_that_refuses_the_card_is_skipped(folder):
    folder.script("compute-sanitizer", "echo Error: Device not supported; exit 1")
    code, report = folder.run()
    assert code == 0
    assert summary(report).count("check: it does not support this device") == 2


@pytest.mark.skipif(bool(shutil.which("compute-sanitizer")), reason="this machine has a real one")
def test_an_absent_sanitizer_is_skipped(folder):
    (folder.path / "bin" / "compute-sanitizer").unlink()
    code, report = folder.run()
    assert code == 0
    assert "SKIPPED  compute-sanitizer: it is not installed" in summary(report)


def test_a_listed_card_that_does_not_open_is_a_failure(folder):
    folder.script("gpu_benchmark", "echo the driver is too old; exit 1")
    code, report = folder.run()
    assert code == 1
    assert "nvidia-smi lists: the driver is too old" in summary(report)
    assert "passed   a verified load test, on cpu" in summary(report)


@pytest.mark.parametrize("arguments", [("--bits", "40"), ("--seconds", "soon"), ("--fast",)])
def test_a_bad_option_is_named(folder, arguments):
    code, complaint = folder.run(*arguments)
    assert code == 2
    assert f"cannot use '{' '.join(arguments)}" in complaint
