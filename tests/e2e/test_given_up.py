"""A call whose caller has gone before its commit changes nothing."""

import asyncio

import numpy as np
import pytest

import tensift
from tests.e2e.wire import Caller, message

# It scans a position for each pair of t's elements.
ENDLESS = [
    {"name": "t", "load": {"name": "t"}},
    {"name": "column", "reshape": {"x": "t", "shape": [-1, 1]}},
    {"name": "mask", "cast": {"x": "t", "dtype": "DTYPE_BOOL"}},
    {"masked_select": {"x": "column", "mask": "mask"}},
]


async def hold(caller, t):
    """Starts a query that reads t until it is cancelled, and returns once writes wait for it."""
    await t.write(-1, 2)
    query = caller.open(
        "ExecuteStream", message("ExecuteRequest", steps=ENDLESS).SerializeToString(), None
    )
    while not query.done():
        try:
            await t.write(0, 0, timeout=1)
        except TimeoutError:
            return query
    raise AssertionError(query.details())


async def hold_the_disk(client):
    """Starts deletes of t, which wait for its query, and returns them once saves wait for those."""
    deletes = []
    while not any(delete.done() for delete in deletes):
        deletes.append(asyncio.create_task(client.delete("t")))
        try:
            await client.save("probe", timeout=0.5)
        except TimeoutError:
            return deletes
    raise AssertionError(deletes)


@pytest.mark.parametrize("end", ["deadline", "cancellation"])
def test_calls_that_wait_behind_a_query(start_server, tmp_path, end):
    server = start_server("--data-dir", tmp_path, "--workers", 2)

    async def give_up(call):
        if end == "deadline":
            with pytest.raises(TimeoutError):
                await call(timeout=0.2)
        else:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(call(), 0.2)

    async def scenario(caller):
        async with tensift.AsyncClient(server.address, timeout=120) as client:
            t = await client.put("t", np.zeros(1 << 22, "int8"))
            other = await client.put("other", [1], transient=True)
            await client.put("probe", [1])
            query = await hold(caller, t)
            await give_up(lambda **options: client.delete("t", **options))
            await client.save("probe")  # So that delete has left the queue.
            blockers = await hold_the_disk(client)
            await give_up(lambda **options: client.delete("other", **options))
            await give_up(lambda **options: client.save("other", **options))
            await give_up(lambda **options: t.write(0, 1, **options))
            await give_up(lambda **options: client.put("t", np.ones(1 << 22), **options))
            await client.put("other", [2], transient=True)
            for blocker in blockers:
                blocker.cancel()
            await client.save("probe")
            query.cancel()
            await t.save()  # It comes after all that was given up.
            assert (await t.count_nonzero().item(), await other.item()) == (1, 2)
            assert (await other.describe()).saved_version is None

    with Caller(server.address) as caller:
        asyncio.run(scenario(caller))
