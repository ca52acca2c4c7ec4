import re

import pytest

from tests.server_process import WITH_GPU, Server


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def server(request):
    """Each back end in turn."""
    options = {"programs": WITH_GPU} if request.param == "cuda" else {}
    with Server("--device", request.param, **options) as shared:
        yield shared
        assert shared.stop() == 0, shared.log()
        # `--device cuda` only prefers a card.
        ran_on = re.findall(r" device=([a-z]+)", shared.log())
        assert ran_on.count(request.param) >= 0.9 * len(ran_on)
