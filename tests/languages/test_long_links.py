"""Each of the five clients sends a large upload in parts when the server is far."""

import contextlib
import os

import pytest

from tests.arrays import assert_same, noise
from tests.e2e.test_parts import ADMIN, parts_taken
from tests.languages.projects import puppet_command
from tests.languages.puppet import Puppet, RefusalError
from tests.long_link import long_link


@pytest.fixture
def far_server(puppet, start_server, request):
    """One with that memory limit, which the puppet reaches over a long link."""
    server = start_server("--memory-limit", request.param, *ADMIN)
    with long_link(server.address) as address:
        puppet("connect", address=address)
        yield server


def put_and_get(puppet, x):
    puppet("put", name="t", values={"x": x})
    assert_same(puppet("get", name="t")["results"][0], x)


@pytest.mark.parametrize("far_server", ["2GiB"], indirect=True)
def test_parts_arrive(puppet, far_server):
    x = noise(3_000_001)
    put_and_get(puppet, x)
    assert parts_taken(far_server) > 0

    # A client that knows the link starts parts at once, here of two inputs.
    y, mask = x[::-1], x > 0
    assert_same(puppet("select", values={"x": y, "mask": mask})["results"][0], y[mask])
    with pytest.raises(RefusalError, match=r"^SHAPE_MISMATCH"):
        puppet("select", values={"x": x, "mask": mask[:2]})

    # The parts of a refused upload find none, which says nothing about the link.
    before = parts_taken(far_server)
    put_and_get(puppet, x)
    assert parts_taken(far_server) > before


@pytest.mark.parametrize("far_server", ["64MiB"], indirect=True)
def test_an_upload_is_whole_although_parts_fail(puppet, far_server):
    put_and_get(puppet, noise(6_000_001))
    assert parts_taken(far_server, "OVERLOADED") > 0


def test_parts_stop_once_they_have_missed_their_server(puppet, relay):
    x = noise(6_000_001)
    with long_link(relay.address, round_trip=0.1) as address:
        puppet("connect", address=address)
        put_and_get(puppet, x)
        strays = len(relay.stray_parts)
        put_and_get(puppet, -x)
    assert len(relay.stray_parts) == strays > 0


def test_java_stays_within_its_direct_memory(projects, start_server):
    server, x = start_server("--memory-limit", "2GiB", *ADMIN), noise(10_000_000)
    env = os.environ | {"JDK_JAVA_OPTIONS": "-XX:MaxDirectMemorySize=24m"}
    with (
        long_link(server.address) as address,
        contextlib.closing(Puppet(puppet_command("java", projects), env)) as puppet,
    ):
        puppet("connect", address=address)
        puppet("put", name="t", values={"x": x}, repeat=3)
        assert_same(puppet("get", name="t")["results"][0], x)
    assert parts_taken(server) > 0
