import platform
import shutil

import pytest

from tests.packages.user import ROOT, VERSION, Job, run


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "dev", "package", ".", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def prefix(dist, tmp_path_factory):
    """The tarball, unpacked and then moved to a folder with a space in its name."""
    folder = tmp_path_factory.mktemp("tarball")
    name = f"tensift-{VERSION}-linux-{platform.machine()}"
    run("tar", "-xf", dist / f"{name}.tar.gz", "-C", folder)
    return (folder / name).rename(folder / "my tools")


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the checkout as it stands, with changes that are not committed yet."""
    folder = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost")
    run(*git, "init")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=All")
    return folder


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path / "job")
