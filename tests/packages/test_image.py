"""Builds docker/Dockerfile from a clean copy of the checkout, and runs the image.

Needs root, and Debian's buildah, podman, runc and debootstrap, but no Docker engine and no
registry. Each container has a read-only root, and a network of its own with only loopback.
"""

import json
import os
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from tests.certificates import issue
from tests.packages.user import VERSION, refusal, run

BASE = "localhost/tensift-test-base"
IMAGE = "localhost/tensift-test"
PODMAN = ("podman", "--runtime", "runc")
RUN = (
    *(*PODMAN, "run", "--pull=never", "--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"),
    *("--read-only", "--read-only-tmpfs=false", "--cap-drop=all", "--network=none"),
)
ANONYMOUS = "--env=TENSIFT_ALLOW_ANONYMOUS=1"
TOKEN = "0123456789abcdef"
USER = 65532

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(
        os.geteuid() != 0
        or not all(map(shutil.which, ["buildah", "podman", "runc", "debootstrap"])),
        reason="needs root, buildah, podman, runc and debootstrap",
    ),
]


def make_base(folder):
    """A Debian that reaches the package registries as this machine does."""
    run("debootstrap", "--variant=minbase", "bookworm", folder)
    for settings in ("etc/apt/apt.conf.d", "usr/local/share/ca-certificates"):
        shutil.copytree(Path("/", settings), folder / settings, dirs_exist_ok=True)
    container = run("buildah", "from", "scratch").strip()
    run("buildah", "add", container, folder, "/")
    trusted = "/etc/ssl/certs/ca-certificates.crt"
    for variable in ("PATH=/usr/sbin:/usr/bin", f"SSL_CERT_FILE={trusted}", f"PIP_CERT={trusted}"):
        run("buildah", "config", f"--env={variable}", container)
    run("buildah", "commit", "--format=docker", "--rm", container, BASE)


@pytest.fixture(scope="module", autouse=True)
def _image(repository, tmp_path_factory):
    if subprocess.run([*PODMAN, "image", "exists", BASE]).returncode != 0:
        make_base(tmp_path_factory.mktemp("base"))
    build = ("buildah", "build", "--isolation=chroot", "--pull-never", "--format=docker")
    options = ("--layers", f"--build-arg=BASE={BASE}", "--file=docker/Dockerfile", f"--tag={IMAGE}")
    run(*build, *options, ".", cwd=repository)


class Container:
    def __init__(self, *options):
        self.name = f"tensift-test-{uuid.uuid4().hex}"
        run(*RUN, "--detach", f"--name={self.name}", *options, IMAGE)

    def wait_until(self, healthy):
        deadline = time.monotonic() + 60
        check = (*PODMAN, "healthcheck", "run", self.name)
        # Any other code means that the check did not run, as when the server has exited.
        while (code := subprocess.run(check).returncode) != (0 if healthy else 1):
            if code > 1 or time.monotonic() > deadline:
                subprocess.run([*PODMAN, "logs", self.name])
                pytest.fail(f"the health check gave {code}")
            time.sleep(0.2)

    def tensift(self, *words):
        return run(*PODMAN, "exec", self.name, "tensift", *words)

    def stop(self):
        run(*PODMAN, "stop", "--time=30", self.name)
        return int(run(*PODMAN, "wait", self.name))


@pytest.fixture
def start():
    containers = []

    def start_container(*options):
        containers.append(Container(*options))
        containers[-1].wait_until(healthy=True)
        return containers[-1]

    yield start_container
    for container in containers:
        run(*PODMAN, "rm", "--force", "--time=0", "--volumes", container.name)


@pytest.fixture
def volume():
    name = run(*PODMAN, "volume", "create").strip()
    yield name
    run(*PODMAN, "volume", "rm", "--force", name)


def mount(folder, at):
    for path in (folder, *folder.iterdir()):
        os.chown(path, USER, USER)
    return f"--volume={folder}:{at}"


def test_it_is_small_and_not_root():
    [image] = json.loads(run(*PODMAN, "image", "inspect", IMAGE))
    assert image["Size"] < 100e6
    assert image["Config"]["User"] == f"{USER}:{USER}"
    assert image["Config"]["Volumes"] == {"/data": {}}


def test_a_first_run_names_the_missing_setting():
    complaint = refusal(*RUN, "--rm", IMAGE)
    assert "--token-file" in complaint
    assert "--allow-anonymous" in complaint


def test_it_has_the_gpu_back_end_which_finds_no_driver():
    assert "driver" in refusal(*RUN, "--rm", IMAGE, "--device", "cuda")


def test_while_it_drains_it_is_unhealthy_and_serves(start):
    container = start(ANONYMOUS, "--env=TENSIFT_DRAIN_DELAY=1h")
    run(*PODMAN, "kill", "--signal=TERM", container.name)
    container.wait_until(healthy=False)
    assert container.tensift("select", "[1, 2, 3]", "[True, False, True]") == "[1 3]\n"


def test_the_main_job(start, job):
    container = start(ANONYMOUS, mount(job.folder, "/job"), "--workdir=/job")
    for command in job.COMMANDS:
        container.tensift(*command)
    job.check()


def test_after_a_clean_stop_saved_tensors_are_back_in_a_new_container(volume, start):
    first = start(ANONYMOUS, f"--volume={volume}:/data")
    first.tensift("put", "t", "[1, 2, 3]")
    first.tensift("save", "t")
    first.tensift("put", "t", "[4, 5, 6]")
    assert first.stop() == 0
    assert start(ANONYMOUS, f"--volume={volume}:/data").tensift("get", "@t", "...") == "[4 5 6]\n"


@pytest.mark.parametrize("mutual", [False, True])
def test_the_health_check_works_with_tokens_and_tls(start, tmp_path, mutual):
    """The test's authority stands in for the public ones, which the client must then read."""
    authority, _ = issue(tmp_path, "authority")
    issue(tmp_path, "server", "authority")
    issue(tmp_path, "client", "authority")
    (tmp_path / "tokens").write_text(TOKEN)
    settings = {"TOKEN_FILE": "tokens", "TLS_CERT": "server.pem", "TLS_KEY": "server.key"}
    if mutual:
        settings |= {"TLS_CLIENT_CA": "authority.pem"}
        settings |= {"TLS_CLIENT_CERT": "client.pem", "TLS_CLIENT_KEY": "client.key"}
    container = start(
        mount(tmp_path, "/secrets"),
        f"--volume={authority}:/etc/ssl/certs/ca-certificates.crt",
        *(f"--env=TENSIFT_{name}=/secrets/{file}" for name, file in settings.items()),
    )
    assert VERSION in container.tensift("info", "--tls", "--token", TOKEN)
