"""Lazy tensors over resident ones."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensift
from tests.arrays import ar, assert_same, noise

X = noise((50, 4))

# Each is run with `t` a NumPy array and with `t` a lazy tensor.
EXPRESSIONS = [
    "t[t[:, 2] > 0.5]",
    "t[(t > -1) & ~(t > 1) | (t == t[0]) ^ (0 != t)]",
    "t[X > 0]",
    "t[(X < t * 2) & (X > 0)]",
    "t[np.isfinite(t / 0) | np.isnan(t)]",
    "abs(-t) + 1 - 2 * t / (3 - t) + 4 / t + (1 + t)",
    "t[1:][::2, None, [0, 3]][-1]",
    "t[(t[:5, 0] > 0).astype('int8')]",
    "t.reshape(4, -1).astype('float16')",
    "np.float64(2) * t",
    "t + [1, 2, 3, 4]",
    "np.minimum(t[1:] ** 2 // 0.25, np.maximum(X[0], t[0].astype('int8')))",
    "t[: t[:, 0].argmax()].T - t.max(0, keepdims=True).T",
]
STATEMENTS = [
    "t[t < 0] = 0",
    "t[t < 0] += 1",
    "t[1] = t[1] * 2",
    "t[1, 2] -= 0.5",
    "t[[3, 3, 1], ::-1] *= X[0]",
    "t[t[:, 0] > 0, 1:] /= 3",
    "t[:25] = t[25:]",
    "t += t[0]",
    "t[t > 0] **= 2",
    "t[t.argmin(0)] %= 0.5",
    "np.add.at(t, ([3, 3, 1], 2), X[0, :3])",
    "t /= np.float64(3)",
]


def test_where_keeps_the_tensor_where_the_mask_is_true(client):
    t = client.put("t", X)
    assert_same(t.where(t > 0, -1).numpy(), np.where(X > 0, X, -1))


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression_is_one_request(client, watched, relay, expression):
    client.put("t", X)
    lazy = eval(expression, globals(), {"t": watched.resident("t")})
    assert relay.calls == []
    assert_same(lazy.numpy(), eval(expression, globals(), {"t": X}))
    assert relay.take_methods() == ["ExecuteStream"]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_write_is_one_small_request(client, watched, relay, statement):
    t, expected = client.put("t", X), X.copy()
    exec(statement, globals(), {"t": watched.resident("t")})
    exec(statement, globals(), {"t": expected})
    assert_same(t.numpy(), expected)
    [call] = relay.calls
    assert call.received < 200 + X.nbytes // 2  # Small operands come back, to be kept.


@pytest.mark.parametrize("statement", ["t[t < 0] = 0", "t[t < 0] += 1", "t[:9000] = t[-9000:]"])
def test_a_large_write_is_one_request_with_no_element_in_its_reply(
    client, watched, relay, statement
):
    expected = noise((200_000, 4))
    t = client.put("t", expected)
    exec(statement, globals(), {"t": watched.resident("t")})
    [call] = [call for call in relay.calls if call.method != "RenewLeases"]
    assert call.received < 300
    exec(statement, globals(), {"t": expected})
    assert_same(t.numpy(), expected)


def test_the_operations_are_methods(client):
    t, m = client.put("t", X), X > 0
    for name, *arguments in [
        ("masked_select", m[:, 0], 0),
        ("masked_select", m[0], None, 0),
        ("masked_select_grad", [True] * 4, (50, 4), None, (0,)),
        ("masked_assign", m[0], 7, 1),
        ("masked_fill", m, 7),
        ("masked_scatter", m, -X),
        ("getitem", np.s_[1, ::2]),
        ("setitem", 1, [1, 2, 3, 4]),
        ("reshape_like", t[:5, :2], 0, 1, 0, 1 - 2),
        ("reshape", (8, 25)),
        ("count_nonzero", 1),
        ("cast", "int8"),
    ]:
        source = t[:5] if name == "reshape_like" else t
        expected = getattr(client, name)(source.numpy(), *arguments)
        assert_same(getattr(source, name)(*arguments).numpy(), expected)
        assert_same(getattr(client, name)(source, *arguments), expected)
    assert_same(t.where(m, 1).numpy(), client.where(m, X, 1))
    assert_same(client.where(t, 1, X), client.where(X, 1, X))
    assert_same(t.isnan().numpy(), np.isnan(X))
    assert_same(t.isfinite().numpy(), np.isfinite(X))
    assert_same(t.numpy(), X)


def test_nonzero_as_an_index(client):
    t = client.put("t", X)
    assert_same(t[tuple((t > 0).nonzero())].numpy(), X[X > 0])
    assert_same(t[(t > 0).nonzero()].numpy(), X[X > 0])
    assert_same((t > 0).nonzero().numpy(), np.stack((X > 0).nonzero()))


def test_an_expression_has_its_own_copy_of_arrays(client):
    t, rows = client.put("t", [-1, 2, -3]), np.array([0, 1])
    picked = t[rows]
    rows[:] = 2
    assert_same(picked.numpy(), [-1, 2])


def test_an_expression_is_no_view(client):
    t = client.put("t", ar(2, 2))
    row = t[0]
    row += 1
    assert_same(row.numpy(), [1, 2])
    with pytest.raises(TypeError, match=r"t\[i, j\]"):
        t[0][1] = 9
    with pytest.raises(TypeError):
        np.add(t, 1, out=t)
    assert_same(t.numpy(), ar(2, 2))


def test_a_refused_write_changes_nothing(client):
    t = client.put("t", np.arange(4, dtype="uint8"))
    before = t.describe()
    for statement, kind in [
        ("t[t > 0] += 0.5", TypeError),
        ("t /= 2", TypeError),
        ("t += np.ones((2, 4), 'uint8')", ValueError),
        ("t[[0, 9]] = 7", IndexError),
        ("t[:2] = [1, 256]", OverflowError),
        ("t &= 0.5", TypeError),
    ]:
        with pytest.raises(kind) as raised:
            exec(statement, globals(), {"t": t})
        assert isinstance(raised.value, tensift.Error)
    assert t.describe() == before
    assert_same(t.numpy(), np.arange(4, dtype="uint8"))


def test_a_list_takes_the_dtype_that_the_tensor_has_now(client):
    t = client.put("t", np.zeros(2, "int8"))
    client.put("t", np.zeros(2, "uint64"))
    t[:] = [2**64 - 1, 1.0]
    assert_same(t.numpy(), np.array([2**64 - 1, 1], "uint64"))


def test_bitwise_operators_take_bools_and_integers(client):
    m, n = client.put("m", [True, True, False]), client.put("n", [1, 2, 0])
    m &= [True, False, True]
    m[1:] |= n[1:] == 0
    assert_same((~m).numpy(), [False, True, False])
    n <<= 2
    assert_same((n | m).numpy(), [5, 8, 1])
    with pytest.raises(tensift.DtypeError, match="compare first"):
        (n * 1.0 & n > 0).numpy()


def test_looking_at_a_tensor_fetches_no_elements(client, watched, relay):
    version = client.put("t", noise((1000, 4))).describe().version
    t = watched["t"]
    assert repr(t) == f"<tensift.Tensor 't': float32 (1000, 4) on cpu, version {version}>"
    assert repr(t > 0) == "<tensift.Tensor greater(...)>"
    assert (t.name, t.shape, t.dtype, t.ndim, t.size, len(t)) == (
        "t",
        (1000, 4),
        "f4",
        2,
        4000,
        1000,
    )
    assert ((t > 0).name, t[t > 99].shape, (t > 0).dtype) == (None, (0,), bool)
    with pytest.raises(ValueError, match="one element"):
        bool(t > 0)
    assert max(call.received for call in relay.calls) < 200


def test_an_expression_remembers_its_shape_until_its_tensor_is_seen_to_change(
    client, watched, relay, monkeypatch
):
    monkeypatch.setattr("tensift._headers._TRUSTED_SECONDS", math.inf)
    t = watched.put("t", ar(3, 2))
    doubled, chosen = t[[0, -1]] * t.sum(), t[t > 1]
    column = t[:, 0]
    relay.calls.clear()
    for _ in range(3):
        assert (doubled.shape, doubled.dtype, len(column), chosen.dtype) == ((2, 2), int, 3, int)
    assert len(relay.take_methods()) == 3
    client["t"][0] = 9
    assert (chosen.shape, len(column)) == ((6,), 3)
    client["t"].append([[0, 0]])
    assert (len(t), len(column)) == (4, 4)


def test_it_asks_again_after_a_silence(client, watched, monkeypatch):
    monkeypatch.setattr("tensift._headers._TRUSTED_SECONDS", 0)
    column = watched.put("t", ar(3, 2))[:, 0]
    assert len(column) == 3
    client["t"].append([[0, 0]])
    assert len(column) == 4
    del client["t"]
    with pytest.raises(tensift.NotFoundError):
        len(column)


def test_sorting_in_place(client):
    t = client.put("t", X)
    t.sort(0)
    assert_same(t.numpy(), np.sort(X, 0))


def test_conversions(client):
    t = client.put("t", ar(3, 2))
    assert_same(np.asarray(t), ar(3, 2))
    assert_same(np.array(t, "float32"), ar(3, 2).astype("float32"))
    assert_same(np.cumprod(t), np.cumprod(ar(3, 2)))
    assert (int(t[2, 1]), float(t[1, 1]), bool(t[0, 0]), np.sum(t)) == (5, 3.0, False, 15)
    assert [row.numpy().tolist() for row in t] == ar(3, 2).tolist()
    assert (5 in t, 6 in t) == (True, False)


def test_the_client_is_a_mapping_of_names(client):
    client["b/ü"] = [1]
    client["a"] = client["b/ü"] + 1
    client["a"] += 1
    assert (list(client), "a" in client, "c" in client) == (["a", "b/ü"], True, False)
    assert [found.name for found in client.list("b/")] == ["b/ü"]
    assert_same(client["a"].numpy(), [3])
    t = client["a"]
    del client["a"]
    assert repr(t) == "<tensift.Tensor 'a': NOT_FOUND>"
    for use in (t.numpy, lambda: client["a"], lambda: client.delete("a")):
        with pytest.raises(KeyError, match='"a"'):
            use()
    with pytest.raises(ValueError, match="name"):
        client.put("", 1)


def test_a_listing_has_every_page(client):
    one = client.lazy(1)
    for batch in range(6):
        client.execute(put={f"{batch}{i:03}": one for i in range(200)})
    assert list(client) == [f"{batch}{i:03}" for batch in range(6) for i in range(200)]


def test_a_tensor_stays_with_its_namespace(client, server):
    t = client.put("t", [1])
    with tensift.Client(server.address, namespace="elsewhere") as other:
        assert "t" not in other
        with pytest.raises(ValueError, match=r"numpy\(\)"):
            other.getitem(t, 0)


def test_conditional_writes(client):
    t = client.put("t", [1, 2], if_absent=True)
    first = t.describe().version
    second = t.write(0, 5, if_version=first).version
    assert second > first
    for stale in (
        lambda: t.write(0, 9, if_version=first),
        lambda: client.put("t", 9, if_version=first),
        lambda: client.execute(put={"u": 9, "t": 9}, if_versions={"t": first}),
        lambda: client.delete("t", if_version=first),
    ):
        with pytest.raises(tensift.VersionMismatchError):
            stale()
    with pytest.raises(tensift.AlreadyExistsError):
        client.put("t", 9, if_absent=True)
    with pytest.raises(ValueError, match="neither put nor append"):
        client.execute(t, if_versions={"t": second})
    assert list(client) == ["t"]
    assert_same(t.numpy(), [5, 2])


def test_execute_reads_before_it_writes(client):
    a, b = client.put("a", [1]), client.put("b", [2.0])
    reply = client.execute(a, b, client["a"], put={"a": b, "b": a})
    assert [output.tolist() for output in reply.outputs] == [[1], [2.0], [1]]
    assert reply.residents == {"a": a.describe(), "b": b.describe()}
    assert_same(a.numpy(), [2.0])


def test_concurrent_updates_lose_nothing(client):
    t = client.put("t", np.zeros(1000, "int32"))

    def add(_):
        t[t >= 0] += 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(200)))
    assert_same(t.numpy(), np.full(1000, 200, "int32"))


def test_time_to_live(client):
    t = client.put("t", [1], ttl=1000)
    t[0] = 2
    assert 0 < t.describe().ttl <= 1000
    assert client.put("t", [1], ttl=math.inf).describe().ttl == math.inf
    with pytest.raises(ValueError, match="ttl"):
        client.put("t", [1], ttl=0)
    client.put("t", [1], ttl=0.0001)
    time.sleep(0.01)
    assert "t" not in client


def test_a_long_expression_meets_neither_the_servers_limit_nor_pythons(client):
    t = client.put("t", 0)
    for _ in range(5000):
        t = t + 1
    assert t.item() == 5000


def test_a_request_that_is_too_wide_is_refused_whole(client):
    t = client.put("t", 0)
    with pytest.raises(tensift.Error) as raised:
        client.execute(put={f"{i}": t + i for i in range(1200)})
    assert (raised.value.reason, list(client)) == ("LIMIT_EXCEEDED", ["t"])


def test_save(start_server, tmp_path):
    with (
        tensift.Client(start_server("--in-memory").address) as forgetful,
        pytest.raises(OSError, match="data-dir"),
    ):
        forgetful.put("t", X).save()
    first = start_server("--data-dir", tmp_path)
    with tensift.Client(first.address) as before:
        t = before.put("t", X, transient=True)
        assert t.describe().saved_version is None
        assert t.save().saved_version == t.describe().version == before.save("t").saved_version
    first.kill()
    with tensift.Client(start_server("--data-dir", tmp_path).address) as after:
        assert_same(after["t"].numpy(), X)
