"""The five clients, over TCP loopback.

First a whole select of 2^24 float32 elements, then small calls as text beside the same as steps.
Each client first makes 90 large calls or 15,000 small ones, during which Java's take up to twice as
long. Node is 20 and Java 17.
"""

import contextlib
import functools
import tempfile
from pathlib import Path

import numpy as np

import tensift
from tests.bench.measure import medians, select_operands, timed
from tests.bench.report import Row
from tests.languages.projects import CLIENTS, LIBRARIES, build_projects, puppet_command
from tests.languages.puppet import Puppet
from tests.server_process import Server

NAMES = {"python": "Python", "cpp": "C++", "go": "Go", "node": "Node", "java": "Java"}
CROP = "@cloud[@cloud[:, 2] > z]"


def contender(puppet, repeat, expected, **order):
    """The time of one call, as the puppet measures it. The first are to warm it up."""
    np.testing.assert_array_equal(puppet(**order, repeat=30 * repeat)["results"][0], expected)
    return lambda: puppet(**order, repeat=repeat)["seconds"] / repeat


def large_rows(puppets):
    x, mask = select_operands()
    order = {"call": "select", "values": {"x": x, "mask": mask}}
    contenders = [contender(puppets[one], 3, x[mask], **order) for one in ("cpp", *LIBRARIES)]
    cpp, *times = medians(*contenders, rounds=9)
    for library, seconds in zip(LIBRARIES, times, strict=True):
        yield Row(f"select from {NAMES[library]}", seconds, "the C++ client", cpp, 0.5)


def small_rows(puppets, client):
    cloud = np.random.default_rng(0).random((340, 3), np.float32)
    t, values = client.put("cloud", cloud), {"x": cloud, "mask": cloud > 0.5}
    row = functools.partial(Row, target=1 / 1.1, unit="µs")
    for name, puppet in puppets.items():
        call = functools.partial(contender, puppet, 500)
        text, steps, get_as_text, get = medians(
            call(cloud[cloud > 0.5], call="run", text="masked_select(x, mask)", values=values),
            call(cloud[cloud > 0.5], call="select", values=values),
            call(cloud, call="run", text="@cloud", values={}),
            call(cloud, call="get", name="cloud"),
        )
        yield row(f"4 KiB select as text, from {NAMES[name]}", text, "steps", steps)
        yield row(f"4 KiB get as text, from {NAMES[name]}", get_as_text, "steps", get)
    high, crop = cloud[cloud[:, 2] > 0.5], t[t[:, 2] > 0.5]
    text, steps = medians(
        timed(lambda: client.eval(CROP, z=0.5), high), timed(crop.numpy, high), rounds=2000
    )
    yield row(f"`{CROP}`, from Python", text, "steps", steps)


def rows():
    with contextlib.ExitStack() as stack:
        projects = build_projects(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        server = stack.enter_context(Server("--in-memory", "--device", "cpu"))
        puppets = {}
        for name in CLIENTS:
            puppet = Puppet(puppet_command(name, projects))
            puppets[name] = stack.enter_context(contextlib.closing(puppet))
            puppet("connect", address=server.address)
        yield from large_rows(puppets)
        yield from small_rows(puppets, stack.enter_context(tensift.Client(server.address)))
