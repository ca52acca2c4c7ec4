"""The Go module, the npm package and the Maven artifact, as their pages present them."""

import contextlib
import re
import socket

import numpy as np
import pytest

import tensift
from tests.languages.projects import CLASSPATH, EXAMPLES, HERE, LIBRARIES, ROOT, puppet_command
from tests.languages.puppet import Puppet, RefusalError

FORMATTER = "com.google.googlejavaformat:google-java-format:1.28.0:jar:all-deps"
LINTERS = {
    "go": f"! gofmt -d . {HERE} | grep .\ngo vet ./...\ngo mod tidy -diff",
    "node": f"npm run lint\nnpx prettier --check --print-width 100 {HERE}/*/*.mts",
    "java": f"mvn --quiet dependency:copy -Dartifact={FORMATTER} -DoutputDirectory=target\n"
    f"java -jar target/google-java-format*.jar -n --set-exit-if-changed"
    f" $(find src {HERE} -name '*.java')",
}
OWN_TESTS = {
    "go": "go vet ./...\ngo test -count=1 ./arrays",
    "node": "node --test --test-reporter tap arrays.test.mjs",
    "java": f"java -ea -XX:MaxDirectMemorySize=64m -cp {CLASSPATH} ArraysTest",
}
REASONS = {"go": "errors.go", "node": "src/errors.ts", "java": "src/main/java/tensift/Reason.java"}


@pytest.fixture(params=LIBRARIES)
def project(request, projects):
    return projects[request.param]


def test_the_first_example_crops_a_cloud(project, start_server):
    server = start_server()
    assert len([line for line in project.example.splitlines() if line]) < 15
    source = project.example.replace("localhost:50051", server.address)
    project.write(EXAMPLES[project.language], source)
    assert project.shell(project.blocks("sh")[1]) == project.blocks("text")[0]
    with tensift.Client(server.address) as client:
        assert client["points"].dtype == np.float32


def test_the_languages_own_arrays(project, start_server, tmp_path):
    (tmp_path / "tokens").write_text("a-token-for-the-lab\n")
    server, guarded = start_server(), start_server("--token-file", tmp_path / "tokens")
    addresses = f"export SERVER={server.address} GUARDED={guarded.address}"
    printed = project.shell(f"{addresses}\n{OWN_TESTS[project.language]}")
    assert re.search(r"^ok\b", printed, re.MULTILINE)


def test_a_peer_that_never_answers_is_given_up(projects):
    with socket.create_server(("127.0.0.1", 0)) as silent, contextlib.ExitStack() as stack:
        puppets = [Puppet(puppet_command(library, projects)) for library in LIBRARIES]
        for puppet in puppets:  # They wait side by side.
            stack.callback(puppet.close)
            puppet("connect", address=f"127.0.0.1:{silent.getsockname()[1]}")
            puppet.send("delete", name="t")
        for puppet in puppets:
            with pytest.raises(RefusalError, match=r"^UNREACHABLE"):
                puppet.answer()


def test_linters(project):
    assert "warning" not in project.shell(LINTERS[project.language], project.library)


def test_it_knows_every_reason(project):
    reasons = set(re.findall(r'"([A-Z_]+)", Code::', (ROOT / "core/base/error.cc").read_text()))
    known = set(
        re.findall(r"[A-Z_]{7,}", (project.library / REASONS[project.language]).read_text())
    )
    assert known == reasons - {"BAD_FILE"}


def test_the_packages_have_the_projects_version():
    version = (ROOT / "version.txt").read_text().strip()
    assert f'"version": "{version}"' in (ROOT / "client/node/package.json").read_text()
    assert f"<version>{version}</version>" in (ROOT / "client/java/pom.xml").read_text()


def test_gos_messages_are_those_of_the_protocol(projects):
    go = projects["go"]
    go.shell("go generate ./...", go.library)
    for fresh in go.library.rglob("*.pb.go"):
        assert fresh.read_text() == (ROOT / "client/go" / fresh.relative_to(go.library)).read_text()
