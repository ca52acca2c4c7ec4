# The plain server, so that `run` needs no CUDA toolkit.
from tests.conftest import server  # noqa: F401
