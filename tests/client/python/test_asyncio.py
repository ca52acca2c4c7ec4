import asyncio
import copy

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


def test_numpys_functions_are_lazy(server):
    async def scenario(client):
        x = noise(9)
        t = await client.put("functions", x)
        await t.write(..., np.sqrt(np.maximum(t, 0)))
        assert_same(await np.minimum(1, t).numpy(), np.minimum(1, np.sqrt(np.maximum(x, 0))))
        await client.delete("functions")

    run(server.address, scenario)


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
        await t.write([0, 0], 1, accumulate=np.add)
        assert await np.sort(t).cumsum()[1].item() == 19
        for statement in (
            "np.add.at(t, 0, 1)",
            "t[0] = 1",
            "t += 1",
            "bool(t)",
            "np.asarray(t)",
            "list(t)",
            "t.tolist()",
            "t **= 2",
        ):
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


@pytest.mark.parametrize("repeats", [1, 150_000])
def test_a_write_keeps_the_threads_expressions(client, repeats):
    async def scenario(twin):
        x = np.tile([3, -1, 4, -2], repeats)
        t = await twin.put("t", x)
        m, old, copies = t < 0, t[t > 0], [await t.copy(), copy.deepcopy(t)]
        doubled = t * 2
        doubled[doubled > 0] = 0
        *_, read = await asyncio.gather(t.write(m, 1), t.write(~m, 0), old.numpy())
        assert_same(await t.numpy(), np.tile([0, 1, 0, 1], repeats))
        assert_same(read, x[x > 0])
        await twin.delete("t")
        assert_same(await doubled.numpy(), np.minimum(x * 2, 0))
        for value in copies:
            assert_same(await value.numpy(), x)

    run(client.address, scenario, namespace=client.namespace)


def test_tasks_lose_no_update(client):
    async def scenario(twin):
        t = await twin.put("t", [0, 0])
        await asyncio.gather(*(t.write(0, t[0] + 1) for _ in range(100)))

        async def add():
            now, everywhere = t[1], t >= 0
            await t.write(1, now + 1)
            await t.write(everywhere, t[everywhere] + 1)

        await asyncio.gather(*(add() for _ in range(50)))
        await asyncio.gather(*(twin.put("t", t + 1) for _ in range(10)))
        assert_same(await t.numpy(), [160, 110])

    run(client.address, scenario, namespace=client.namespace)


def test_gathered_writes_see_the_masks_and_backups_that_were_built_before(client):
    async def scenario(twin):
        t = await twin.put("t", [0, 1, 2])
        masks, old = [t == label for label in range(3)], t * 1
        writes = [t.write(mask, (label + 1) % 3) for label, mask in enumerate(masks)]
        await asyncio.gather(*writes, twin.put("backup", old))
        assert_same(await t.numpy(), [1, 2, 0])
        assert_same(await twin["backup"].numpy(), [0, 1, 2])

        sums = [t[0] + 1 for _ in range(10)]
        await asyncio.gather(*(t.write(0, value) for value in sums))
        assert await t[0].item() == 11

    run(client.address, scenario, namespace=client.namespace)


def test_a_gathered_write_to_another_tensor_loses_no_update(client):
    async def scenario(twin):
        total, ones = await twin.put("total", [0]), await twin.put("ones", [1] * 10)
        sums = [total[0] + ones[i] for i in range(10)]
        await asyncio.gather(ones.write(9, 1), *(total.write(0, value) for value in sums))
        assert await total.item() == 10

    run(client.address, scenario, namespace=client.namespace)


def test_gathered_writes_to_two_tensors_use_the_old_values_of_both(client):
    async def scenario(twin):
        x, v = await twin.put("x", [1]), await twin.put("v", [10])
        new_x, new_v = x + v, v - x
        await asyncio.gather(x.write(..., new_x), v.write(..., new_v))
        assert [await e.item() for e in (x, v, new_x, new_v)] == [11, 9, 11, 9]

    run(client.address, scenario, namespace=client.namespace)


def test_an_expression_that_is_built_after_a_write_was_called_sees_it(client):
    async def scenario(twin):
        t = await twin.put("t", [0])
        task = asyncio.create_task(t.write(0, t[0] + 1))
        later = t[0] + 1
        await task
        assert await later.item() == 2

    run(client.address, scenario, namespace=client.namespace)


def test_a_mask_that_another_task_uses_on_another_tensor_is_kept(client):
    async def scenario(twin):
        t, marks = await twin.put("t", [-1, 2]), await twin.put("marks", [0, 0])
        negative = t < 0

        async def mark():
            await marks.write(negative, 1)

        task = asyncio.create_task(mark())
        await asyncio.sleep(0)
        await t.write(0, 5)
        await task
        assert_same(await negative.numpy(), [True, False])
        assert_same(await marks.numpy(), [1, 0])

    run(client.address, scenario, namespace=client.namespace)


def test_an_expression_that_grows_while_a_write_is_pending_is_kept(client):
    async def scenario(twin):
        t = await twin.put("t", [1, 2])
        y, z = t * 2, t * 2
        task = asyncio.create_task(t.write(0, 9))
        y = y + 1
        z += 1
        await task
        assert_same(await y.numpy(), [3, 5])
        assert_same(await z.numpy(), [3, 5])

    run(client.address, scenario, namespace=client.namespace)


def test_the_value_of_a_write_that_never_started_is_kept_by_the_next(client):
    async def scenario(twin):
        t = await twin.put("t", [1, 2])
        first, second = t[0] + 1, t[0] + 2
        task = asyncio.create_task(t.write(1, first))
        task.cancel()
        errors = await asyncio.gather(task, t.write(1, second, timout=1), return_exceptions=True)
        await t.write(0, 50)
        assert (await first.item(), await second.item()) == (2, 3)
        assert list(map(type, errors)) == [asyncio.CancelledError, tensift.DtypeError]

    run(client.address, scenario, namespace=client.namespace)


def test_a_write_takes_its_operands_as_they_are_at_the_call(client):
    async def scenario(twin):
        t, buffer, writes = await twin.put("t", np.zeros((3, 1), int)), np.zeros(1, int), []
        for row in range(3):
            buffer[0] = row
            writes.append(t.write(row, buffer))
        await asyncio.gather(*writes)
        assert_same(await t[np.nonzero(t)].numpy(), [1, 2])

    run(client.address, scenario, namespace=client.namespace)


def test_a_cancelled_write_loses_a_value_and_never_changes_it(relay):
    began, _ = relay.hang()

    async def scenario(client):
        t = client["t"]
        old = t[0]
        task = asyncio.create_task(t.write(0, 1))
        assert await asyncio.to_thread(began.wait, 60)
        with pytest.raises(TimeoutError, match="behind another"):
            await old.item(timeout=0.05)
        task.cancel()
        with pytest.raises(tensift.LostValueError, match=r"copy\(\)"):
            await old.item()

    run(relay.address, scenario)


def test_a_cancelled_call_writes_no_more_into_out(server):
    async def scenario(client):
        x, out = np.ones(32 << 20, "int8"), np.zeros(32 << 20, "int8")
        for _ in range(10):
            task = asyncio.create_task(client.getitem(x, ..., out=out))
            while not (out[0] or task.done()):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            out[:] = 0
            await asyncio.sleep(0.05)
            assert not out.any()

    run(server.address, scenario)
