"""The Python blocks of the manual run as they stand, but for the servers' addresses."""

import re
from pathlib import Path

import numpy as np

from tests.arrays import assert_same

DOCS = Path(__file__).parents[3] / "docs"


def run_blocks(page, addresses, **names):
    code = "".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
    exec(re.sub(r"(\w+):50051", lambda host: addresses[host[1]], code), names)
    return names


def test_python(start_server):
    addresses = {host: start_server().address for host in ("localhost", "a", "b", "c")}
    with run_blocks("python.md", addresses)["c"] as client:
        assert_same(client["points"][0].numpy(), np.sqrt(np.float32([100, 101, 102, 3])))


def test_libraries(client):
    names = run_blocks("libraries.md", {}, c=client, np=np)
    assert [example.tolist() for example in names["examples"]] == [[5, 7], [], [2, 3]]
