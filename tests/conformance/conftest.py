import pytest

from tests.server_process import ON_PTX, Server


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def server(request):
    """Each back end in turn. The CUDA one runs on the PTX runner."""
    options = {"programs": ON_PTX} if request.param == "cuda" else {}
    with Server("--device", request.param, **options) as shared:
        yield shared
        assert shared.stop() == 0, shared.log()
