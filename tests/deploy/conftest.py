import json
import shutil

import pytest

from tests.deploy.hosts import ROOT, follow_manual, output
from tests.deploy.stack import Stack


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A folder with a copy of docker/, and new tokens in place of the user's own secrets."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "docker", folder / "docker", ignore=shutil.ignore_patterns("secrets"))
    follow_manual("chmod", folder)
    return folder


@pytest.fixture(scope="session")
def compose(checkout):
    """compose.yaml with all its profiles, as Compose reads it."""
    command = ["docker-compose", "--profile", "*", "config", "--format", "json"]
    return json.loads(output(*command, cwd=checkout / "docker"))


@pytest.fixture
def stack(compose, tmp_path):
    with Stack(compose, tmp_path) as services:
        yield services
