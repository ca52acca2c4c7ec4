"""The Python client, from each kind of package. tests/client/python checks its dependencies."""

import os
import sys
import tarfile
import zipfile

from tests.packages.user import ROOT, VERSION, run

WHEEL = f"tensift-{VERSION}-py3-none-any.whl"
JOB = """
import importlib.metadata, sys
import numpy as np, tensift

x, mask = np.load("x.npz")["x"], np.load("mask.npy")
with tensift.Client(sys.argv[1]) as client:
    np.save("selected.npy", client.masked_select(x, mask))
    np.save("assigned.npy", client.masked_assign(x, mask, -1))
    np.save("reshaped.npy", client.reshape_like(x, np.load("like.npy")))
print(tensift.__path__[0], tensift.__version__, importlib.metadata.version("tensift"))
"""


def install_and_run(requirement, server, job, **variables):
    site = job.folder / "site"
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-cache-dir", "--target", site)
    run(*pip, requirement, cwd=job.folder, env=os.environ | {"PYTHONPATH": ""} | variables)
    env = {"PYTHONPATH": str(site)}
    printed = run(sys.executable, "-c", JOB, server.address, cwd=job.folder, env=env)
    assert printed == f"{site / 'tensift'} {VERSION} {VERSION}\n"
    job.check()


def test_the_main_job_runs_from_the_wheel(dist, server, job):
    install_and_run(dist / WHEEL, server, job)


def test_the_main_job_runs_from_a_git_url(repository, server, job):
    """Git makes no links here, as on Windows."""
    no_links = {"COUNT": "1", "KEY_0": "core.symlinks", "VALUE_0": "false"}
    variables = {f"GIT_CONFIG_{name}": value for name, value in no_links.items()}
    url = f"git+{repository.as_uri()}#subdirectory=client/python"
    install_and_run(url, server, job, **variables)


def test_the_wheel_and_the_sdist_hold_every_file_and_the_licence(dist):
    """The wheel was built from the sdist."""
    sources = {f"tensift/{path.name}" for path in ROOT.glob("client/python/tensift/*.*")}
    licence = (ROOT / "LICENSE").read_bytes()
    with zipfile.ZipFile(dist / WHEEL) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == sources
        info = f"tensift-{VERSION}.dist-info"
        assert wheel.read(f"{info}/licenses/LICENSE") == licence
        assert b"License-Expression: Apache-2.0\n" in wheel.read(f"{info}/METADATA")
    with tarfile.open(dist / f"tensift-{VERSION}.tar.gz") as sdist:
        assert sdist.extractfile(f"tensift-{VERSION}/LICENSE").read() == licence
