import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

DRIVER = Path(__file__).parents[2] / "build/tests/file_driver"


@pytest.fixture
def driver():
    """Runs file_driver on some paths. Returns what it printed, or raises its error."""

    def run(*paths):
        done = subprocess.run([DRIVER, *paths], capture_output=True, text=True, timeout=60)
        if done.returncode != 0:
            raise ValueError(done.stderr)
        return done.stdout

    return run


@pytest.fixture(params=[*"?bhilBHILefdFD", ml_dtypes.bfloat16], ids=lambda t: np.dtype(t).name)
def dtype(request):
    return np.dtype(request.param)
