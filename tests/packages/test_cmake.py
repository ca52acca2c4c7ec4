"""The C++ library, from a separate CMake project. It builds the examples of docs/cpp.md."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.packages.user import ROOT, TOOLCHAIN, VERSION, loaded_by, refusal, run

MANUAL = (ROOT / "docs/cpp.md").read_text()
CMAKE = shutil.which("cmake")
# The system's own compiler knows nothing of the toolchain's libraries, so it is the harder test.
STOCK_COMPILER = shutil.which("g++", path=os.defpath)


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


def write_example(folder):
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(*examples("cmake"))
    program, builder = examples("cpp")
    (folder / "example.cc").write_text(program)
    (folder / "builder.inc").write_text(builder)


def build(source, compiler, *definitions):
    env = {"PATH": os.defpath}
    tools = [f"-DCMAKE_CXX_COMPILER={compiler}", f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}"]
    run(CMAKE, "-S", source, "-B", source / "build", "-GNinja", *tools, *definitions, env=env)
    run(CMAKE, "--build", source / "build", env=env)
    return source / "build"


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):
    if not STOCK_COMPILER or int(run(STOCK_COMPILER, "-dumpversion").split(".")[0]) < 12:
        pytest.skip("needs the system's g++, 12 or later")
    source = tmp_path_factory.mktemp("cmake") / "project"
    shutil.copytree(Path(__file__).with_name("project"), source)
    write_example(source / "manual")
    return build(source, STOCK_COMPILER, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED={VERSION}")


def test_the_manuals_example_prints_what_the_manual_says(built, start_server):
    assert [run(built / "manual/example", start_server().address, env={})] == examples("text")


def test_the_main_job_runs_from_an_installed_program(built, prefix, start_server, job, tmp_path):
    installed = tmp_path / "installed"
    run(CMAKE, "--install", built, "--prefix", installed)
    printed = run(installed / "user", start_server().address, cwd=job.folder, env={})
    assert printed == f"2 cleared\nNOT_FOUND\n{VERSION}\n"
    job.check()

    libraries = loaded_by(installed / "user")
    assert {path.parent for path in libraries} == {
        installed,
        prefix / "lib",
        prefix / "lib/tensift",
    }
    assert any("tcmalloc" in path.name for path in libraries)


def test_without_the_bundled_libraries_it_uses_the_projects_own(dist, start_server, tmp_path):
    core = tmp_path / "core"
    run(CMAKE, "--install", ROOT / "build", "--prefix", core, "--component", "core")
    assert not (core / "lib/tensift").exists()
    write_example(tmp_path / "example")
    paths = f"-DCMAKE_PREFIX_PATH={core};{TOOLCHAIN}"
    # Conda's linker searches only its sysroot, unless its environment is activated.
    flags = f"-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,{TOOLCHAIN}/lib"
    example = build(tmp_path / "example", os.environ["CXX"], paths, flags) / "example"
    assert [run(example, start_server().address, env={})] == examples("text")


def test_a_later_version_is_not_found(prefix, tmp_path):
    (script := tmp_path / "find.cmake").write_text("find_package(tensift 99 REQUIRED)")
    assert f"version: {VERSION}" in refusal(CMAKE, f"-DCMAKE_PREFIX_PATH={prefix}", "-P", script)


def test_the_headers_that_the_manual_names_are_installed(prefix):
    named = set(re.findall(r"tensift/\w+\.h", MANUAL))
    assert "tensift/client.h" in named
    assert [name for name in named if not (prefix / "include" / name).is_file()] == []
