"""A user's project for each library, made by the commands of its page, in an empty folder."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.server_process import PROGRAMS

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
LIBRARIES = ("go", "node", "java")
CLIENTS = ("python", "cpp", *LIBRARIES)

# Maven's time goes to starting and resolving.
HASTE = {
    "MAVEN_OPTS": f"{os.environ.get('MAVEN_OPTS', '')} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "MAVEN_ARGS": f"{os.environ.get('MAVEN_ARGS', '')} -Daether.dependencyCollector.impl=bf",
    "GOFLAGS": f"{os.environ.get('GOFLAGS', '')} -trimpath",
}
CLASSPATH = "target/classes:$(cat classpath)"
# For each library: the file that its page shows, where the puppet and the library's own tests go,
# and how those are built.
EXAMPLES = {"go": "main.go", "node": "crop.mts", "java": "src/main/java/Crop.java"}
SOURCES = {
    "go": {"puppets/go/main.go": "puppet", "arrays/arrays_test.go": "arrays"},
    "node": {"puppets/puppet.mts": ".", "arrays/arrays.test.mts": "."},
    "java": {"puppets/Puppet.java": "extra", "arrays/ArraysTest.java": "extra"},
}
BUILDS = {
    "go": "go build -o puppet/puppet ./puppet",
    "node": "npx tsc --strict --module nodenext --types node puppet.mts arrays.test.mts",
    "java": "mvn --quiet dependency:build-classpath -Dmdep.outputFile=classpath\n"
    f"javac -Xlint:all,-path -Werror -cp {CLASSPATH} -d target/classes extra/*.java",
}


class Project:
    def __init__(self, language, checkout, folder):
        self.language, self.library, self.folder = language, checkout / "client" / language, folder
        self._checkout, self._page = checkout, (ROOT / f"docs/{language}.md").read_text()

    def blocks(self, kind):
        return re.findall(rf"```{kind}\n(.*?)```", self._page, re.DOTALL)

    @property
    def example(self):
        return self.blocks({"node": "ts"}.get(self.language, self.language))[0]

    def build(self):
        self.write(EXAMPLES[self.language], self.example)
        for pom in self.blocks("xml"):
            self.write("pom.xml", pom)
        self.shell(self.blocks("sh")[0])
        for source, folder in SOURCES[self.language].items():
            self.write(f"{folder}/{Path(source).name}", (HERE / source).read_text())
        self.shell(BUILDS[self.language])
        return self

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def shell(self, script, folder=None):
        run = subprocess.run(
            ["bash", "-ec", script],
            cwd=folder or self.folder,
            env=os.environ | HASTE | {"TENSIFT": str(self._checkout)},
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert run.returncode == 0, f"{script}\n{run.stdout}\n{run.stderr}"
        return run.stdout


def build_projects(scratch):
    """The libraries come from a copy of the checkout that has no built file."""
    checkout = scratch / "checkout"
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    parts = ["LICENSE", "proto", "client/python/tensift/protocol.binpb"]
    parts += [f"client/{language}" for language in LIBRARIES]
    for path in subprocess.check_output(listing + parts, cwd=ROOT, text=True).splitlines():
        (checkout / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, checkout / path)
    projects = [Project(language, checkout, scratch / language) for language in LIBRARIES]
    with ThreadPoolExecutor() as pool:  # One downloads while another compiles.
        return dict(zip(LIBRARIES, pool.map(Project.build, projects), strict=True))


def puppet_command(client, projects):
    if client == "python":
        return [sys.executable, HERE / "puppets/puppet.py"]
    if client == "cpp":
        return [PROGRAMS.parent / "tests/cpp_puppet"]
    folder = projects[client].folder
    if client == "java":
        classes = f"{folder}/target/classes:{(folder / 'classpath').read_text()}"
        return ["java", "-cp", classes, "Puppet"]
    return [folder / "puppet/puppet"] if client == "go" else ["node", folder / "puppet.mjs"]
