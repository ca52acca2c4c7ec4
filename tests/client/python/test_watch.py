"""`watch` in both clients."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensift
from tests.arrays import assert_same


def test_each_answer_is_the_newest_state(client):
    x = np.random.default_rng(0).random((20_000, 3))
    t, limit = client.put("t", x), client.put("limit", 0.5)
    answers = client.watch(t[t[:, 2] > limit], (t[:, 2] > limit).count_nonzero())
    for threshold in (0.5, 0.9, 0.999):
        reply = next(answers)
        assert_same(reply.outputs[0], x[x[:, 2] > threshold])
        assert reply.outputs[1] == len(reply.outputs[0])
        assert reply.residents == {it.name: it for it in client.list()}
        for _ in range(5):
            t.append(x[:2])
            x = np.concatenate([x, x[:2]])
        limit[...] = {0.5: 0.9}.get(threshold, 0.999)


def test_it_reads_the_tensors_as_they_are_whatever_writes_have_kept(client):
    t = client.put("t", np.arange(100_000))
    first, large, start = t[0], t * 2, t[0].copy()
    t[0] = 5
    t += 1
    assert (first.item(), large[0].item()) == (0, 0)
    answers = client.watch(first, large[0] + 1, t[0] - start)
    assert next(answers).outputs == (6, 13, 6)
    t[0] = 10
    assert next(answers).outputs == (10, 21, 10)

    stored = t[0] * 2
    client.execute(put={"u": stored, "t": t + 1})
    assert next(client.watch(stored)).outputs == (22,)


def test_it_refuses_what_it_could_not_follow(client):
    t = client.put("t", np.zeros(300_000))
    long = t[0]
    for _ in range(100):
        long = long + 1
    t += 1
    for value, words in [
        (long, "build it again"),
        (t + np.ones(300_000), "make them resident tensors"),
        (t.copy(), "nothing to watch"),
        (int(t.sum()), r"nothing to watch in this int.*sum\(\) follows"),
        (len(t), "nothing to watch in this int"),
    ]:
        with pytest.raises(tensift.InvalidValueError, match=words):
            next(client.watch(t[0], value))


def test_only_its_own_timeout_and_closing_end_a_wait(client):
    t = client.put("t", [0])
    answers = client.watch(t, timeout=1)
    next(answers)
    with pytest.raises(tensift.DeadlineError):
        next(answers)
    t[0] = 1
    assert next(answers).outputs[0] == 1

    answers = client.watch(t, timeout=120)
    next(answers)
    threading.Timer(0.1, answers.close).start()
    assert list(answers) == []

    impatient = tensift.Client(client.address, namespace=client.namespace, timeout=1)
    answers = impatient.watch(impatient["t"])
    next(answers)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(next, answers)
        with pytest.raises(TimeoutError):
            waiting.exception(timeout=1.5)
        impatient.close()
        assert waiting.exception(timeout=60).reason == "CANCELLED"


def test_under_asyncio(client):
    async def main():
        async with tensift.AsyncClient(client.address, namespace=client.namespace) as c:
            t = await c.put("t", np.empty((0, 2)))
            answers = c.watch(t.count_nonzero(), timeout=60)
            await anext(answers)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(answers), 0.1)
            rows = np.ones((1, 2))
            appends = [t.append(rows) for _ in range(20)]
            rows[:] = 0  # Each has bound its rows already.
            landed = asyncio.gather(*appends)
            async for reply in answers:
                if reply.outputs[0] == 40:
                    return sorted(where.start for where in await landed)
        return None

    assert asyncio.run(main()) == list(range(20))
