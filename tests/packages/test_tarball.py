"""The programs, as CPack and `cmake --install` deliver them."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.certificates import issue
from tests.packages.user import ROOT, TOOLCHAIN, VERSION, loaded_by, refusal, run
from tests.server_process import PROGRAMS, Server

BINARIES = ("bin/tensiftd", "bin/tensift", "lib/libtensift.so")


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_the_main_job_runs_with_an_empty_environment(prefix, job):
    with Server(programs=prefix / "bin", env={}) as server:
        for command in job.COMMANDS:
            run(
                prefix / "bin/tensift", "--server", server.address, *command, cwd=job.folder, env={}
            )
        assert server.stop() == 0
    job.check()


@pytest.mark.parametrize("program", ["tensift", "tensiftd"])
def test_a_program_runs_through_a_link_and_knows_the_version(prefix, tmp_path, program):
    (tmp_path / program).symlink_to(prefix / "bin" / program)
    assert run(tmp_path / program, "--version", env={}) == f"{program} {VERSION}\n"


@pytest.mark.parametrize("binary", BINARIES)
def test_every_library_comes_from_the_prefix(prefix, binary):
    assert {path.parent for path in loaded_by(prefix / binary)} == {prefix / "lib/tensift"}


@pytest.mark.parametrize("program", ["tensift", "tensiftd"])
def test_a_built_program_loads_no_library_from_the_working_folder(tmp_path, program):
    (tmp_path / "libstdc++.so.6").write_text("no library")
    assert VERSION in run(PROGRAMS / program, "--version", cwd=tmp_path)


def test_no_file_refers_to_a_folder_of_this_machine(prefix):
    """A log message may name its source file, which nothing opens."""
    for name in files(prefix):
        content = (prefix / name).read_bytes()
        for folder in (ROOT, TOOLCHAIN.resolve()):
            paths = re.findall(re.escape(bytes(folder)) + rb"/[^\0]*", content)
            assert [path for path in paths if not path.endswith((b".cc", b".h"))] == [], name


def test_the_c_library_may_be_as_old_as_the_manual_says(prefix):
    binaries = [*(prefix / name for name in BINARIES), *(prefix / "lib/tensift").iterdir()]
    objdump = os.environ["CXX"].replace("g++", "objdump")
    newest = max(map(int, re.findall(r" GLIBC_2\.(\d+)", run(objdump, "-p", *binaries))))
    assert f"glibc 2.{newest} " in (ROOT / "docs/install.md").read_text()


def test_tls_trusts_the_authorities_of_the_system(prefix, tmp_path):
    """Without any, gRPC would refuse to make a channel, and never see the certificate."""
    issue(tmp_path, "private")
    cert, key = issue(tmp_path, "server", "private")
    with Server("--tls-cert", cert, "--tls-key", key, programs=prefix / "bin", env={}) as server:
        info = (prefix / "bin/tensift", "--server", server.address, "info")
        assert "unable to get local issuer certificate" in refusal(*info, "--tls", env={})
        assert VERSION in run(*info, "--tls-ca", tmp_path / "private.pem", env={})


def test_the_proto_files_are_complete(prefix):
    build = ("buf", "build", "-o", "-#format=json")
    shipped = json.loads(run(*build, prefix / "share/tensift/proto"))
    assert shipped == json.loads(run(*build, cwd=ROOT))


def test_an_install_over_another_gives_the_same_files_and_lists_them(prefix, tmp_path):
    staged = tmp_path / "opt/my tensift"
    for _ in range(2):
        install = ("cmake", "--install", ROOT / "build", "--prefix", "/opt/my tensift")
        run(*install, env=os.environ | {"DESTDIR": str(tmp_path)})
    assert files(staged) == files(prefix)
    manifest = (ROOT / "build/install_manifest.txt").read_text().splitlines()
    assert set(manifest) == {f"/opt/my tensift/{name}" for name in files(staged)}
    assert {path.parent for path in loaded_by(staged / "bin/tensiftd")} == {staged / "lib/tensift"}


def test_it_puts_nothing_under_a_name_that_another_package_could_use(prefix):
    assert all("tensift" in "/".join(Path(name).parts[:3]) for name in files(prefix))
