"""The Go, Node and Java examples, built and run by the commands in docs/languages.md.

The other sources in this folder test each language's reusable file, and are copied in beside it.
"""

import contextlib
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import tensift
from tests.certificates import issue
from tests.client.relay import Relay

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
MANUAL = (ROOT / "docs/languages.md").read_text()
TOKEN = "a-token-for-the-lab"

# Nearly all the time goes to compiling and starting, so these trade the programs' speed for that.
HASTE = {
    "GOGC": "400",
    "GOFLAGS": f"{os.environ.get('GOFLAGS', '')} -trimpath '-gcflags=all=-N -l -dwarf=false'",
    "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "MAVEN_ARGS": f"{os.environ.get('MAVEN_ARGS', '')} -Daether.dependencyCollector.impl=bf",
}


@dataclass(frozen=True)
class Language:
    name: str
    test_source: str
    test_folder: str
    test: str
    lint: str = ""  # Beyond the build, which has tsc's strict checks and javac's -Xlint -Werror.

    @property
    def commands(self):
        """The manual's: a `cd`, those that build, and the one that runs."""
        block = re.search(rf"```sh\n(cd client/examples/{self.name}\n.*?)```", MANUAL, re.DOTALL)
        return block[1].splitlines()


LANGUAGES = [
    Language("node", "tensors.test.ts", ".", "node tensors.test.ts", "npx prettier --check *.ts"),
    Language(
        "java",
        "TensorsTest.java",
        "src/main/java/example",
        "mvn --quiet exec:java -Dexec.mainClass=example.TensorsTest",
    ),
    Language(
        "go",
        "tensors_test.go",
        "tensors",
        "go test -vet=off -count=1 ./tensors",
        "! gofmt -d . | grep . && go vet ./...",
    ),
]


class Example:
    """One language's example, in a copy of the checkout that has no generated file."""

    def __init__(self, language, checkout):
        self.language, self._checkout = language, checkout
        self._enter, *self._build, self.tour = language.commands

    def build(self):
        folder = self._checkout / "client/examples" / self.language.name / self.language.test_folder
        shutil.copy(HERE / self.language.test_source, folder)
        for command in *self._build, self.language.lint:
            self.check(command)
        return self

    def run(self, command, **settings):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENSIFT_")}
        return subprocess.run(
            ["bash", "-ec", f"{self._enter}\n{command}"],
            cwd=self._checkout,
            env=inherited | HASTE | settings,
            capture_output=True,
            text=True,
            timeout=900,
        )

    def check(self, command, **settings):
        run = self.run(command, **settings)
        assert run.returncode == 0, f"{command}\n{run.stdout}\n{run.stderr}"
        return run.stdout

    def complaint(self, **settings):
        run = self.run(self.tour, **settings)
        assert run.returncode != 0, run.stdout
        return run.stdout + run.stderr


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Starts all three at once, since one downloads while another compiles."""
    checkout = tmp_path_factory.mktemp("checkout")
    listing = [
        "git",
        "ls-files",
        "--cached",
        "--others",
        "--exclude-standard",
        "proto",
        "client/examples",
    ]
    for path in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        (checkout / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, checkout / path)
    with ThreadPoolExecutor() as pool:
        yield {language: pool.submit(Example(language, checkout).build) for language in LANGUAGES}


@pytest.fixture(scope="module", params=LANGUAGES, ids=lambda language: language.name)
def example(request, builds):
    return builds[request.param].result()


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens").write_text(f"{TOKEN} namespaces=lab\n")
    return tmp_path / "tokens"


def without_punctuation(text):
    """Java separates a list's entries with commas, and writes 1.0 for 1."""
    return re.sub(r",|\.0\b", "", text)


def test_prints_what_the_manual_says(example, start_server, tokens, tmp_path):
    ca, _ = issue(tmp_path, "ca")
    cert, key = issue(tmp_path, "server", "ca")
    server = start_server("--token-file", tokens, "--tls-cert", cert, "--tls-key", key)
    printed = example.check(
        example.tour,
        TENSIFT_SERVER=server.address,
        TENSIFT_TOKEN=TOKEN,
        TENSIFT_NAMESPACE="lab",
        TENSIFT_TLS_CA=str(ca),
    )
    shown = re.search(r"```text\n(.*?)```", MANUAL, re.DOTALL)[1]
    assert without_punctuation(printed) == without_punctuation(shown)
    with tensift.Client(
        server.address, token=TOKEN, namespace="lab", tls=tensift.Tls(ca=ca)
    ) as client:
        assert list(client) == []


def test_a_wrong_token_ends_it_with_the_status(example, start_server, tokens):
    server = start_server("--token-file", tokens)
    complaint = example.complaint(TENSIFT_SERVER=server.address, TENSIFT_TOKEN="another")
    assert "UNAUTHENTICATED" in complaint.upper()


class DownloadCutter(Relay):
    def service(self, details):
        self.cut_after = 3 if details.method.endswith("/ExecuteBidi") else None
        return super().service(details)


def test_half_a_download_is_an_error(example, server):
    with contextlib.closing(DownloadCutter(server.address)) as relay:
        assert "cut off" in example.complaint(TENSIFT_SERVER=relay.address)
        assert relay.calls[-1].sent > 16 << 20


def test_the_reusable_file(example, start_server, tmp_path):
    server = start_server("--listen", f"unix:{tmp_path}/socket", "--memory-limit", "64MiB")
    example.check(example.language.test, TENSIFT_SERVER=server.address)
