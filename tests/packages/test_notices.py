"""Everyone's code in the tarball comes with its licence."""

import json
import os
import re
import shutil

import pytest

from tests.packages.user import ROOT, TOOLCHAIN, refusal, run


def owners():
    """The package that holds each file of the toolchain."""
    records = (json.loads(path.read_text()) for path in TOOLCHAIN.glob("conda-meta/*.json"))
    return {file: record["name"] for record in records for file in record["files"]}


@pytest.fixture
def noticed(prefix):
    doc = prefix / "share/doc/tensift"
    listed = dict(re.findall(r"^(\S+) \S+\n  (.+)\n  http", (doc / "NOTICE").read_text(), re.M))
    texts = {path.relative_to(doc).parts[1] for path in doc.glob("licenses/*/*")}
    # SQLite is in the public domain, so there is no text to pass on.
    assert {name for name, licence in listed.items() if licence != "blessing"} == texts
    return set(listed)


def test_our_own_licence_is_there(prefix):
    assert (prefix / "share/doc/tensift/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_each_library_has_a_notice(prefix, noticed):
    owner = owners()
    assert {owner[f"lib/{path.name}"] for path in (prefix / "lib/tensift").iterdir()} <= noticed
    gpl = prefix / "share/doc/tensift/licenses/libstdcxx/COPYING3"
    assert "GNU GENERAL PUBLIC LICENSE" in gpl.read_text()


def test_each_header_that_the_compiler_read_has_a_notice(noticed):
    ninja = ("ninja", "-C", ROOT / "build", "-t")
    inputs = run(*ninja, "inputs", "tensiftd", "tensift", "tensift_shared").splitlines()
    read = run(*ninja, "deps", *(name for name in inputs if name.endswith(".o")))
    owner = owners()
    packages = {owner[name] for name in re.findall(r"/toolchain/(include/\S+)", read)}
    assert "cli11" in packages
    assert packages <= noticed
    assert ({"cccl", "cuda-cudart-static"} <= noticed) == any(
        "libcudart" in name for name in inputs
    )


def bundle_refusal(folder, binary, environment, *more):
    (script := folder / "script.cmake").write_text(f"""
        include([[{ROOT}/packages/bundle.cmake]])
        bundle(lib NOTICES doc BINARIES [[{binary}]] ENVIRONMENTS [[{environment}]] {" ".join(more)}
               STRIP [[{os.environ["CXX"].replace("g++", "strip")}]]
               OBJDUMP [[{os.environ["CXX"].replace("g++", "objdump")}]])""")
    return refusal("cmake", "-P", script, cwd=folder)


@pytest.fixture
def compressor(tmp_path):
    """A program that needs libbz2 alone, and an environment with a copy of that package."""
    (source := tmp_path / "main.c").write_text("int main() { return 0; }")
    link = ("-Wl,--no-as-needed", TOOLCHAIN / "lib/libbz2.so")
    run(os.environ["CC"], source, "-o", tmp_path / "program", *link)
    [path] = TOOLCHAIN.glob("conda-meta/bzip2-*.json")
    record = json.loads(path.read_text())
    unpacked = shutil.copytree(record["extracted_package_dir"], tmp_path / "unpacked")
    (tmp_path / "conda-meta").mkdir()
    text = json.dumps(record | {"extracted_package_dir": str(unpacked)}, indent=2)
    (tmp_path / "conda-meta" / path.name).write_text(text)
    return tmp_path / "program"


def test_a_library_from_no_package_is_refused(compressor, tmp_path):
    complaint = bundle_refusal(tmp_path, compressor, tmp_path / "empty")
    assert re.search(r"No conda package holds \S+libbz2", complaint)


def test_a_package_with_no_licence_is_refused(compressor, tmp_path):
    shutil.rmtree(tmp_path / "unpacked/info/licenses")
    assert "bzip2 has no licence text" in bundle_refusal(tmp_path, compressor, tmp_path)


def test_a_missing_header_only_package_is_refused(compressor, tmp_path):
    complaint = bundle_refusal(tmp_path, compressor, tmp_path, "COMPILED_IN cli11")
    assert "cli11 is not installed" in complaint
