"""Texts give what Python gives for the same text on NumPy arrays, or both refuse.

TENSIFT_PROGRAMS and TENSIFT_SEED choose the random ones, as in test_requests.py.
"""

import re

import numpy as np
import pytest

import tensift
from tests.arrays import assert_same
from tests.conformance.test_requests import seeds
from tests.conformance.texts import TENSORS, VARIABLES, BeyondTextsError, Writer, in_python

COUNTS = {"cpu": 2500, "cuda": 150}
# What docs/text.md and docs/functions.md say that a text lacks.
LACKS = re.compile(r"another name has the value|takes no complex numbers|cannot be changed")


def on_server(client, text):
    client.execute(put=TENSORS)
    result = client.eval(text, VARIABLES, p=client.resident("u"), writes=True)
    return result if isinstance(result, tuple) else (result,)


def tensors(client):
    return client.execute(*map(client.resident, TENSORS)).outputs


def assert_alike(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "fc":  # Powers and sums may differ in their last places.
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)
    else:
        assert_same(actual, expected)


def check(client, text):
    """Returns what came of it."""
    try:
        results, after = in_python(text)
    except (BeyondTextsError, RuntimeWarning):  # NumPy has no fixed integer for a NaN.
        return "lacking"
    except (
        ArithmeticError,
        AttributeError,
        DeprecationWarning,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        with pytest.raises(tensift.Error) as refusal:
            pytest.fail(f"Python raises {error!r}, and the text gives {on_server(client, text)}")
        assert refusal.value.reason != "INTERNAL"
        for actual, expected in zip(tensors(client), TENSORS.values(), strict=True):
            assert_same(actual, expected)
        return "refused"
    try:
        ours = on_server(client, text)
    except tensift.Error as error:
        if not LACKS.search(str(error)):
            pytest.fail(f"Python takes it, and the text gives {error!r}")
        return "lacking"
    for actual, expected in zip((*ours, *tensors(client)), results + after, strict=True):
        assert_alike(actual, expected)
    return "answered"


def test_random_texts(client, request):
    outcomes, failures = [], []
    for seed in seeds(COUNTS[request.node.callspec.params["server"]]):
        text = Writer(seed).text()
        try:
            outcomes.append(check(client, text))
        except (AssertionError, pytest.fail.Exception) as failure:
            failures.append(f"seed {seed}: {text!r}\n  {' '.join(str(failure).split())[:300]}")
    assert not failures, "\n".join([f"{len(failures)} failed", *failures[:40]])
    assert outcomes.count("answered") > len(outcomes) / 3
    assert outcomes.count("lacking") < len(outcomes) / 20


@pytest.mark.parametrize(
    "text",
    [
        "-2 ** 2, 2 ** -1, 2 ** 3 ** 2, -7 // 2, -7 % 3, 1 - 2 - 3, 1 | 2 ^ 3 & 4 << 1, 1 + 2 < 4",
        "x * 1+2j, 1j ** 2, abs(3+4j) * @t, @t * (1+2j) / (2-1j)",
        "(True & True) + (1 < 2), +True, @t * np.abs(-2), @t * abs(-2)",
        "@t / len(@t), @t * (@t).size ** 0.5, b + (len(b) - 1), @t[len(@t) // 2], float(len(x))",
        "n, d = (@t).shape; (@t).reshape(d, n), np.zeros((d, 1), (@u).dtype), np.array((@t).shape)",
        "len(@t[@t > 0]), np.arange(len(@t[@t > 0])), (@u).reshape(-1, len(m) - 2)",
        "low = @t < 0; @t[low] = 1; @t[~low] = 0; np.count_nonzero(low)",
        "old = @t.copy(); same = @t; @t[0] = 9; old, same",
        "v = @t; v[1] = 7; v += 1; v",
        "v = @t[0]; v[1] = 7; v, @t",
        "v = @t; @t = @u; @u = v; v[0] = 1; @t[0] = 2; v, p",
        "@t, @u = @u, @t; 0",
        "p[0] = 1; @u[1] = p[0] + 1; p",
        "a = c = np.zeros(2); a += 1; c",
        "s = x.sum(); s += 1j; n = 1; n += 0.5; s, n",
        "@u[0] = [1.9, -300, 32767]; @u[1, :2] = (True, 2); @u",
        "@u[0] = [1, 2, 32768]; 0",
        "@u[0] = [1, 2, np.nan]; 0",
        "@t[0] = [1, 2, 3j]; 0",
        "@u[0, 0] += 0.5; @u",
        "@u[0] += 0.5; @u",
        "w = np.zeros(2, np.uint64); w[:] = [18446744073709551615, 1]; w",
        "@t.sort(axis=0); x.fill(2); np.maximum.at(@u, ([0, 0], 1), [5, 9]); x",
        "rows, columns = np.where(@u > 1); @t[rows, columns], @t[np.nonzero(@u)]",
        "values, counts = np.unique(@u, return_counts=True); counts, np.histogram(x, 2)[1]",
        "@t[np.where(i)], @t[tuple(np.argwhere(@u > 2).T)], @t[x.shape], @t[tuple([1, 2])]",
        "w = np.zeros((3, 3)); np.add.at(w, tuple((@u[:, 1:] % 3).T), 1); w[np.nonzero(w)] *= 2; w",
        "w = np.zeros(2, np.uint64); w[:] = [w[0], 1760000000123456789]; w",
        "w = np.array([1, 2]); w[:] = [1760000000123456789, 1e9]; w",
        "np.array([np.uint64(1), 1760000000123456789], dtype=np.uint64)",
        "b[:] = [b[0], -1, 2]; b",
        "b[:] = [len(x) * 100, 1, 2]; b",
        "np.array([len(x), 300], dtype=np.uint8)",
        "x[:] = [np.nan, 1j, 2]; x",
        "np.full(x.shape, np.zeros((2, 1)))",
        "@t / (len(x) + (len(x) == 0)), (len(x) > 2) + (len(x) > 1), bool(len(x)) * @t",
        "@t * float(x.max()), b + int(x[0]), b * i[0].item(), m[0].item() + m[2].item()",
        "bool(x[0]), bool(i[1]) + True",
        "int(x)",
        "max(-5, 0), min(7, 0, 3), max(len(x), 1), x[: min(k, 5)], max([1, 2.5]), round(2.5) * b",
        "np.zeros(i[::2] + 1), np.ones(np.array((@t).shape)), (@t).reshape(np.array([2, 6]))",
        "n, d = (@t)[None].shape[1:]; @t / n, np.zeros((@t).shape[::-1]), x.astype('f4')",
        "x.astype(np.single), i.astype(np.intc), np.uint(3), i.astype('half')",
        "np.ptp(@u, axis=0), np.ptp(b), np.broadcast_to(x, (2, 3)), np.append(x, x, axis=i[1])",
        "@u[0] = [i[0] * 70000, 1, 1]; 0",
        "@u.fill(i[0] * 70000); 0",
        "@u[0] = [i[0] * 7, x[0], m[0]]; x.fill(i[0]); x",
        "b[:1] = np.zeros(300).shape; b",
        "b[:2] = (@t).shape; b, np.array((@t).shape[1:], np.int8)",
        "@t / max((@t).shape), b * max([len(b), 1]), max([1.5]) * @t",
        "min([len(x), 3.5]), +(len(x) > 1)",
        "int([3])",
        "np.zeros(600).reshape(b[1], -1)",
        "m.conj(), x.conjugate()",
        "a = i[:1].astype(np.int32).squeeze(); a += np.int64(1); a",
        "v, w = x; v",
        "x[5]; 1",
        "\n  # Nothing yet.\nv = (x +\n  1)  # Goes on.\r\nv = v \\\n * 2\nv,",
    ],
)
def test_cases(client, text):
    assert check(client, text) != "lacking"


def test_asarray_gives_the_tensor_itself(client):
    assert on_server(client, "a = np.asarray(@u); a[0, 0] = 9; @u[0, 0]") == (9,)


def test_tensifts_own_operations(client):
    x, mask = TENSORS["t"], np.array([True, False, True])
    for text, expected in {
        "masked_select(x, mask)": client.masked_select(x, mask),
        "x.masked_select(mask, start_axis=1)": x[:, mask],
        "masked_select(x, mask, vmap_axes=(0,))": x[:, mask],
        "masked_select_grad(x[:, :2], mask, (4, 3), 1)": client.masked_select_grad(
            x[:, :2], mask, (4, 3), 1
        ),
        "masked_assign(x, mask, [7, 8], start_axis=1)": client.masked_assign(x, mask, [7, 8], 1),
        "masked_fill(x, mask, -inf)": client.masked_fill(x, mask, -np.inf),
        "masked_scatter(x[0], mask, [7, 8, 9])": client.masked_scatter(x[0], mask, [7, 8, 9]),
        "reshape_like(x, x.T)": x.reshape(3, 4),
        "reshape_like(x, zeros((2, 2)), lhs_end=1)": x.reshape(2, 2, 3),
        "x.topk(1, axis=0).indices": np.full((1, 3), 3),
    }.items():
        assert_same(client.eval(text, x=x, mask=mask), expected)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("@u.append([[1, 2, 3]])", [[1, 2, 3]]),
        ("@u.append(x[None]); p.append([[4, 5, 6]])", [[1, -2, 0], [4, 5, 6]]),
        ("@u.append([[1, 2, 3]]); @u.append(@u[-1:] * len(@u))", [[1, 2, 3], [5, 10, 15]]),
        ("@u.append([[1, 2, 3]]); @u[-1, 0] = 9; @u.append(@u[-1:])", [[9, 2, 3], [9, 2, 3]]),
    ],
)
def test_each_append_sees_those_before_it(client, text, rows):
    assert on_server(client, text) == (None,)
    assert_same(client["u"].numpy(), np.vstack([TENSORS["u"], rows], dtype="i2"))
