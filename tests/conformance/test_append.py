"""`append` against NumPy's concatenate and assignment, on each back end."""

import warnings

import ml_dtypes
import numpy as np
import pytest

import tensift
from tests.arrays import assert_same

DTYPES = [np.dtype(code) for code in "?bhiqBHIQefdFD"] + [np.dtype(ml_dtypes.bfloat16)]


def appended(x, rows):
    grown = np.concatenate([x, np.zeros((len(rows), *x.shape[1:]), x.dtype)])
    with warnings.catch_warnings(action="ignore"):
        grown[len(x) :] = rows
    return grown


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_rows_are_cast_as_an_assignments_value_is(client, dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    t = client.put("t", x)
    for other in DTYPES:
        rows = (np.arange(3) * 1.5).reshape(1, 3).astype(other)
        assert t.append(rows) == slice(len(x), len(x) + 1)
        x = appended(x, rows)
    assert_same(t.numpy(), x)


@pytest.mark.parametrize("shape", [(0,), (5,), (0, 3), (2, 0), (1, 2, 3), (70_000, 1)])
def test_it_grows_by_any_number_of_rows(client, shape):
    random = np.random.default_rng(0)
    x = random.random(shape, np.float32)
    t = client.put("t", x)
    for count in (0, 1, 1, 7, 3000, 1, 0, 9000):
        rows = random.random((count, *shape[1:]), np.float32)
        assert t.append(rows) == slice(len(x), len(x) + count)
        x = appended(x, rows)
    assert_same(t.numpy(), x)


@pytest.mark.parametrize(
    "rows", ["t", "t[::-1]", "t[-2:] * 2", "t[t[:, 0] > 10]", "t[:3] > 4", "u", "u[[1, 1]]"]
)
@pytest.mark.parametrize("count", [8, 20_000])
def test_rows_may_be_an_expression(client, rows, count):
    x, y = np.arange(count * 2).reshape(count, 2), np.ones((3, 2), np.int8)
    t, u = client.put("t", x), client.put("u", y)
    t.append(eval(rows, {"t": t, "u": u}))
    assert_same(t.numpy(), appended(x, eval(rows, {"t": x, "u": y})))


@pytest.mark.parametrize("count", [4, 40_000])
def test_a_second_name_a_copy_and_an_expression_stay_as_they_were(client, count):
    x = np.arange(count)
    t = client.put("t", x)
    twin, snapshot, doubled, last = client.put("twin", t), t.copy(), t * 2, t[-1]
    t.append([7])
    twin.append([8, 9])
    t[0] = -1
    assert_same(t.numpy(), np.r_[-1, x[1:], 7])
    assert_same(twin.numpy(), np.r_[x, 8, 9])
    assert_same(snapshot.numpy(), x)
    assert_same(doubled.numpy(), x * 2)
    assert last.item() == count - 1


@pytest.mark.parametrize("count", [4, 40_000])
def test_it_lands_with_the_requests_other_writes(client, count):
    x, y = np.arange(count), -np.arange(count)
    a, b = client.put("a", x), client.put("b", y)
    reply = client.execute(a[-1], append={"a": b, "b": a}, put={"old": a})
    assert reply.outputs[0] == x[-1]
    assert reply.appended == dict.fromkeys("ab", slice(count, 2 * count))
    assert reply.residents["a"].shape == (2 * count,)
    for name, expected in {"a": np.r_[x, y], "b": np.r_[y, x], "old": x}.items():
        assert_same(client[name].numpy(), expected)

    before = client.list()
    with pytest.raises(ValueError, match="do not fit"):
        client.execute(append={"a": [1], "b": [[1]]}, put={"old": [0]})
    with pytest.raises(tensift.VersionMismatchError):
        client.execute(append={"a": [1], "b": [1]}, if_versions={"b": 1})
    with pytest.raises(ValueError, match='an earlier step writes "a" too'):
        client.execute(append={"a": [1]}, put={"a": [1]})
    assert client.list() == before


@pytest.mark.parametrize(
    ("shape", "rows", "error", "words"),
    [
        ((2, 3), np.ones((1, 4)), ValueError, r"shape \(1, 4\).* shape \(2, 3\).*\(N, 3\)$"),
        ((2, 3), [1, 2, 3], ValueError, r"shape \(3,\).*\(N, 3\), also for one row"),
        ((2,), 5, ValueError, r"shape \(\).*\(N,\), also for one row"),
        ((), [1], ValueError, "no axis to extend"),
        ((2,), [300], OverflowError, "300"),
        ((2,), [float("nan")], ValueError, "NaN"),
        ((2,), ["a"], ValueError, "rows"),
    ],
)
def test_bad_rows_are_refused(client, shape, rows, error, words):
    t = client.put("t", np.zeros(shape, np.int8))
    before = t.describe()
    with pytest.raises(error, match=words):
        t.append(rows)
    assert t.describe() == before


def test_it_needs_a_resident_tensor_and_keeps_its_terms(client):
    with pytest.raises(tensift.NotFoundError):
        client.resident("missing").append(np.ones(1))
    t = client.put("t", [1], ttl=1000, transient=True)
    with pytest.raises(TypeError, match="cannot append to a lazy expression"):
        (t + 1).append([1])
    version = t.describe().version
    t.append([2], if_version=version)
    with pytest.raises(tensift.VersionMismatchError):
        t.append([3], if_version=version)
    now = t.describe()
    assert (now.shape, now.saved_version, now.ttl) == ((2,), None, pytest.approx(1000, abs=100))
