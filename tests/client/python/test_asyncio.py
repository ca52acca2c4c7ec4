import asyncio

import numpy as np
import pytest

import tensift
from tests.arrays import ar, assert_same, noise


def run(address, scenario, **options):
    client = tensift.AsyncClient(address, timeout=120, **options)  # Before there is a loop.

    async def main():
        async with client:
            await scenario(client)

    asyncio.run(main())


def test_it_has_the_blocking_clients_methods():
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert public(tensift.AsyncClient) == public(tensift.Client)
    assert public(tensift.AsyncTensor) == public(tensift.Tensor) - {"ndim", "size"}
    for kind in (tensift.Client, tensift.Tensor, tensift.AsyncClient, tensift.AsyncTensor):
        assert [name for name in public(kind) if not getattr(kind, name).__doc__] == []


def test_concurrent_calls_of_every_kind(server):
    async def scenario(client):
        arrays = [noise(size) for size in (10, 2_000_000, 1000, 700_000)]
        results = await asyncio.gather(*(client.masked_select(x, x > 0) for x in arrays))
        for x, result in zip(arrays, results, strict=True):
            assert_same(result, x[x > 0])
        assert_same(await client.full(10**6, 7), np.full(10**6, 7))
        with pytest.raises(IndexError, match="9"):
            await client.getitem([1], 9)

    run(server.address, scenario)


def test_resident_tensors(client):
    async def scenario(twin):
        t = await twin.put("t", ar(4))
        await asyncio.gather(*(t.write(t > 1, t[t > 1] + 1) for _ in range(20)))
        await twin["t"].write(np.s_[:2], [8, 9])
        assert_same(await t.numpy(), [8, 9, 22, 23])
        assert (await t[t > 8].shape, await t.dtype, await t[0].item()) == ((3,), int, 8)
        for statement in ("t[0] = 1", "t += 1", "bool(t)", "np.asarray(t)", "list(t)"):
            with pytest.raises(TypeError, match="await"):
                exec(statement, globals(), {"t": t})

    run(client.address, scenario, namespace=client.namespace)


def test_an_upload_refused_early_keeps_its_reason(start_server):
    async def scenario(client):
        for _ in range(20):
            with pytest.raises(MemoryError, match="limit"):
                await client.put("x", np.zeros(64 << 20, "int8"))

    run(start_server("--memory-limit", "16MiB").address, scenario)


@pytest.mark.parametrize("size", [1, 10**6])
def test_cancelling_a_task_cancels_its_call(relay, size):
    began, ended = relay.hang()

    async def scenario(client):
        task = asyncio.create_task(client.getitem(ar(size), 0))
        assert await asyncio.to_thread(began.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert await asyncio.to_thread(ended.wait, 60)
        with pytest.raises(TimeoutError):
            await client.getitem(ar(size), 0, timeout=0.05)

    run(relay.address, scenario)


def test_a_second_event_loop_is_refused_by_name(server):
    client = tensift.AsyncClient(server.address, timeout=120)
    assert asyncio.run(client.info()).version == tensift.__version__
    with pytest.raises(tensift.InvalidValueError, match="another event loop"):
        asyncio.run(client.info())
