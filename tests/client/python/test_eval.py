"""What only Python's `eval` does. tests/languages has what every client's does."""

import asyncio

import numpy as np
import pytest

import tensift
from tests.arrays import assert_same


def test_variables_may_be_lazy_and_have_any_name(client):
    t = client.put("t", [1.0, -2.0, 3.0])
    variables = {"x": t[t > 0] * 2, "mask": [True, False], "timeout": np.float32(2)}
    assert_same(client.eval("x[mask] * timeout + t[1]", variables, t=t, timeout=60), [2.0])


def test_the_names_of_its_own_steps_are_no_variables(client):
    with pytest.raises(tensift.InvalidValueError, match='no name "x"'):
        client.eval("x", y=client.lazy([1]) + 1)


def test_results_are_an_array_a_tuple_or_none(client):
    assert client.eval("@t = [1, 2]", writes=True) is None
    assert client.eval("@t.sum()") == 3
    assert client.eval("1,") == (1,)
    assert client.eval(", ".join(map(str, range(12)))) == tuple(range(12))


@pytest.mark.parametrize("size", [3, 1 << 20])
@pytest.mark.parametrize("text", ["@t += 1", "@'t'[:] = 5", "p.fill(5)", "@t.append(p)"])
def test_a_write_changes_no_live_expression(client, text, size):
    t = client.put("t", np.arange(size))
    doubled, count = t * 2, (t == 0).sum()
    shape = t[1:]
    assert shape.shape == (size - 1,)
    client.eval(text, p=t, writes=True)
    assert_same(doubled.numpy(), np.arange(size) * 2)
    assert (count.item(), shape.shape) == (1, (size - 1,))
    assert not np.array_equal(t.numpy(), np.arange(size))


def test_a_lazy_variable_is_a_value(client):
    t = client.put("t", [-1, 1])
    low = t < 0
    client.eval("t[low] = 1; t[~low] = -1", t=t, low=low, writes=True)
    assert (t.numpy().tolist(), low.numpy().tolist()) == ([1, -1], [True, False])


def test_an_expression_over_a_tensor_that_is_only_read_lives_on(client):
    doubled = client.put("t", np.ones(2_000_000)) * 2
    client.eval("@total = e.sum() + @t[0]", e=doubled, writes=True)
    assert doubled.sum().item() + 1 == client["total"].item()


def test_a_misspelt_option_is_no_variable(client):
    with pytest.raises(TypeError, match="no option 'if_version'"):
        client.eval("@t = 0", writes=True, if_version=1)
    assert "t" not in client


def test_gathered_writes_all_land(server, client):
    async def add():
        async with tensift.AsyncClient(server.address, namespace=client.namespace) as c:
            await asyncio.gather(*(c.eval("@n += k", k=k, writes=True) for k in range(50)))
            return (await anext(c.watch("@n * k", variables={"k": 2}))).outputs

    client.put("n", 0)
    assert asyncio.run(add()) == (2 * sum(range(50)),)


@pytest.mark.parametrize(
    ("text", "variables", "message"),
    [
        ("", {}, "empty"),
        (b"1", {}, "must be a str"),
        ("t", {"t": "points"}, "pass resident"),
        ("x[i]", {"i": (0, 1)}, "in the text"),
        ("1", {"a b": 1}, "cannot have a variable"),
        ("n", {"n": 2**64}, "request"),
    ],
)
def test_what_is_no_text_or_variable_is_refused(client, text, variables, message):
    with pytest.raises(tensift.Error, match=message):
        client.eval(text, variables)
