"""A call whose caller has gone before its commit changes nothing."""

import asyncio

import numpy as np
import pytest

import tensift
from tests.e2e.hogs import listed, put_for_scans, start_scan
from tests.e2e.wire import Caller


@pytest.mark.parametrize("end", ["deadline", "cancellation"])
def test_calls_that_wait_behind_a_query(start_server, end):
    server = start_server("--workers", 2)

    async def give_up(call):
        with pytest.raises(TimeoutError):
            await (call(timeout=0.2) if end == "deadline" else asyncio.wait_for(call(), 0.2))

    async def scenario(watcher):
        async with tensift.AsyncClient(server.address, timeout=120) as client:
            t = client.resident("t")
            await give_up(lambda **options: client.delete("t", **options))
            await give_up(lambda **options: t.write(0, 1, **options))
            await give_up(lambda **options: client.put("t", np.ones(1 << 22), **options))
            blocker = asyncio.create_task(client.delete("t"))
            await asyncio.to_thread(listed, watcher, operation="DeleteTensor", waits_for="tensor")
            await give_up(lambda **options: client.save("t", **options))
            await asyncio.to_thread(listed, watcher, 2)
            blocker.cancel()
            await asyncio.to_thread(listed, watcher, 1)

    with Caller(server.address) as caller, tensift.Client(server.address) as watcher:
        t = watcher.put("t", put_for_scans(watcher), transient=True)
        before = t.describe()
        query = start_scan(caller, watcher)
        asyncio.run(scenario(watcher))
        query.cancel()
        listed(watcher, 0)
        assert t.describe() == before
        assert t.count_nonzero().item() == 1
