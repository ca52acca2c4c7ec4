"""One array over three servers, under a local Dask cluster."""

import contextlib
import copy
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tensift
import tensift.dask
from tensift._dask_reductions import NAMES
from tests.arrays import ar, assert_same, noise
from tests.client.relay import Relay
from tests.conformance import oracle, strategies
from tests.server_process import Server

X = noise((1000, 4))

# Each is run with `d` a NumPy array and with `d` spread over the servers.
ON_THE_SERVERS = [
    "d[d[:, 2] > 0.5]",
    "d[(d > -1) & ~(d > 1) | (0 == d)]",
    "d[d[:, 0] > 1][:, ::-1] * 2 - X[0]",
    "d[X[:, 0] > 1, 1:3]",
    "d[X < d * 2]",
    "abs(-d[..., 1]) / (1 + d[:, 2])",
    "np.isnan(d) | np.isfinite(d)",
    "np.minimum(np.sqrt(abs(d)), np.maximum(X[0], d))",
    "d[95:805:7, None, 1]",
    "d[:, [3, 0]].astype('float16')",
    "d[5:5]",
    "d[d[:, 0] > 0][10:300]",
    "d[-1]",
    "d[np.array(1)]",
    "d[700, [True, False, True, True]]",
    "d[5:, X[0] > 0]",
    "d.astype('int8') & 3",
    "d.astype('complex64') * 2",
    "np.where(d > 0, d, X[0])",
    "d.clip(0, X[0]).round(1) ** 2 // 0.5",
    "np.isin(np.floor(d), [0, 2])",
    "d[d.max(axis=1) > 2].argmin(1)",
    "np.add(d[0], d[1]) + (d - d[2]) * d.max(0)",
    "d[d[:, 0] > d[:, 0].max() - 1]",
    "np.linalg.norm(d, ord=np.inf, axis=1)",
]
PARTLY_IN_DASK = [
    "d[0][-9:-9:-1]",
    "d.T[0][-2000:-2000:-1]",
    "d[[5, 900, 5], [0, 3, 1]]",
    "d[X[:, 0] > 1, [2]]",
    "d[None, 3, [0, 1]]",
    "d[555, 2]",
    "d[::-3]",
    "d[[999, 0, 500, 0], :2]",
    "d[None]",
    "np.concatenate([d.T.reshape(-1), d[0], d[:, 0]])",
    "d[1:] - d[:-1]",
    "d[:, 0] + np.ones((2, 1))",
    "d[:1] + X",
    "np.sqrt(abs(d)).max(axis=0)",
    "np.sqrt(d.astype('complex64'))",
    "np.minimum(d, np.longdouble(0)).astype('float32')",
    "np.maximum(d[555, 2], 0)",
]
STATEMENTS = [
    "d[d < 0] = 0",
    "d[d < 0] += 1",
    "d[d[:, 0] > 0, 1] = d[d[:, 0] > 0, 2] * 2",
    "d[d[:, 0] > 0] = -X[X[:, 0] > 0]",
    "d[X > 1] = np.arange((X > 1).sum())",
    "d[777] = [1, 2, 3, 4]",
    "d[-1, 1] *= 3",
    "d[[900, 3, 900, 450]] = X[:4]",
    "d[::-2, 0] = np.arange(500)",
    "d[100:900:3] = X[None, :1]",
    "d[1:] = d[:-1]",
    "d[:, [0, 1]] = d[:, [1, 0]]",
    "d /= X",
    "d **= 2",
    "d //= 0.25",
    "d %= X[0]",
    "d @= np.eye(4)[::-1]",
    "d[d > 0] **= 2",
    "d[3] %= 0.5",
    "d[3, X[0] > 0] = 7",
    "d[3] += d[4] - d[900]",
    "d[500:, X[0] > 0] *= 2",
]


@pytest.fixture(scope="module")
def servers():
    with contextlib.ExitStack() as stack:
        addresses = [stack.enter_context(Server()).address for _ in range(3)]
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=2, **options))
        stack.enter_context(distributed.Client(cluster))
        yield addresses


@pytest.fixture
def d(servers):
    return tensift.dask.put("x", X, servers, rows_per_block=230)


@pytest.mark.parametrize("expression", ON_THE_SERVERS + PARTLY_IN_DASK)
def test_expression(d, expression):
    result = eval(expression, globals(), {"d": d})
    assert isinstance(result, tensift.dask.ResidentArray) == (expression in ON_THE_SERVERS)
    expected = eval(expression, globals(), {"d": X})
    assert result.dtype == expected.dtype
    assert_same(np.asarray(result.compute()), expected)


@pytest.mark.parametrize("statement", STATEMENTS)
def test_statement(d, servers, statement):
    expected = X.copy()
    exec(statement, globals(), {"d": expected})
    exec(statement, globals(), {"d": d})
    assert_same(tensift.dask.open("x", servers[::-1]).compute(), expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", NAMES)
def test_a_reduction_sends_one_part_for_each_block(servers, name):
    x = noise((9000, 3), "float64") / 100 + 1
    x[:3000] -= 1  # The selection leaves two blocks empty.
    x[2500:6000, 1] = np.nan
    with contextlib.closing(Relay(servers[0])) as relay, dask.config.set(scheduler="threads"):
        d = tensift.dask.put("x", x, [relay.address], rows_per_block=1500)
        for pick, options in [
            (lambda d: d, {"axis": 0}),
            (lambda d: d[:, ::2], {"keepdims": True}),
            (lambda d: d[d[:, 0] > 0.5], {"axis": 0}),
            (lambda d: (d[:, 0] * 100).astype("int8"), {}),
        ]:
            ours, numpys = (getattr(np, name)(pick(array), **options) for array in (d, x))
            assert (ours.dtype, ours.shape) == (numpys.dtype, numpys.shape)
            np.testing.assert_allclose(ours.compute(), numpys, rtol=1e-10, strict=True)
        assert max(call.received for call in relay.calls) < 1000


def test_parts_lose_nothing_on_the_way(servers):
    far = 1e15 + np.array([1, 2, 4, 8, 3, 9, 1])
    assert tensift.dask.put("far", far, servers, rows_per_block=3).var().compute() == pytest.approx(
        64 / 7
    )
    gaps = tensift.dask.put("gaps", [np.nan, 2.5, 3], servers)
    assert np.nanprod(gaps, dtype=int).compute() == 6


def test_no_block_has_an_extreme(d):
    with pytest.raises(ValueError, match="no elements"):
        d[d > 99].max().compute()
    assert d[d > 99].sum().compute() == 0


@st.composite
def indexed(draw):
    shape = (draw(st.integers(1, 7)), *strategies.shape(draw)[:2])
    return ar(*(min(size, 7) for size in shape)), draw(st.integers(1, 4))


@settings(
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(case=indexed(), data=st.data())
def test_an_index_is_numpys_or_is_refused(servers, case, data):
    x, rows_per_block = case
    index = strategies.index(data.draw, x.shape)
    selected, refusal = strategies.outcome(lambda: oracle.getitem(x, index))
    value = 0 if refusal else -1 - ar(*selected.shape)
    with dask.config.set(scheduler="synchronous"):
        d = tensift.dask.put("x", x, servers, rows_per_block=rows_per_block)
        try:
            d[index] = value
        except tensift.Error as error:
            if "an assignment across servers" not in str(error):
                assert refusal
            assert_same(d.compute(), x)
            if not refusal:
                assert_same(np.asarray(d[index].compute()), selected)
        else:
            expected = oracle.setitem(x, index, value)
            assert_same(d.compute(), expected)
            assert_same(np.asarray(d[index].compute()), expected[index])


def test_a_refused_write_touches_no_block(d):
    for statement, kind in [
        ("d[[0, 1000]] = 1", IndexError),
        ("d[:, 4] = 1", IndexError),
        ("d[np.ones(999, bool)] = 1", IndexError),
        ("d[[0], [0]] = 1", IndexError),
        ("d[:500] = X[:499]", ValueError),
        ("d[d > 0] = [1, 2]", ValueError),
        ("d[:] = 1j", TypeError),
        ("d[:5][0] = 1", TypeError),
        ("d[0][1] = 99", TypeError),
        ("d[None][0][1] += 1", TypeError),
        ("d.T[0] = 1", TypeError),
        ("np.transpose(d)[0] = 1", TypeError),
        ("d.real[0] = 1", TypeError),
        ("d[0, 1, ...][...] = 1", TypeError),
        ("np.atleast_2d(d, d)[0][0] = 1", TypeError),
        ("np.einsum('ij->ji', d)[0] = 1", TypeError),
        ("d.T.astype(d.dtype, copy=False)[0] = 1", TypeError),
        ("d.reshape(-1)[0] = 1", TypeError),
        ("d **= 1j", TypeError),
        ("np.clip(d, 0, 1, out=d)", TypeError),
        ("np.cumsum(d, 0, out=d)", TypeError),
        ("d.rechunk(500).cumsum(0, out=d)", TypeError),
        ("d.sum(0, out=d[0])", TypeError),
        ("np.copyto(d, 0)", TypeError),
        ("np.putmask(d, X > 0, 0)", TypeError),
    ]:
        with pytest.raises(kind) as raised:
            exec(statement, globals(), {"d": d})
        assert isinstance(raised.value, tensift.Error)
    assert_same(d.compute(), X)


def test_integer_operators_write_in_place(servers):
    d = tensift.dask.put("x", np.arange(8), servers)
    d <<= 3
    d >>= 1
    d |= 1
    assert_same(tensift.dask.open("x", servers).compute(), np.arange(8) * 4 + 1)


def test_a_filtered_array_learns_its_shape(d):
    assert d[d > 0].compute_chunk_sizes().shape == X[X > 0].shape


def test_a_scheduler_that_reruns_tasks_repeats_no_write(d):
    def twice(graph, keys, **_):
        dask.get(graph, keys)
        return dask.get(graph, keys)

    with dask.config.set(scheduler=twice):
        d += 1
        assert_same(d.compute(), X + 1)


def test_a_refusal_on_a_worker_reaches_the_caller(d, servers):
    tensift.dask.delete("x", servers)
    with pytest.raises(tensift.NotFoundError, match="x/"):
        d.compute()


def test_a_write_shows_although_the_cluster_holds_the_old_blocks(d):
    old = d.persist()
    distributed.wait(old)
    d[:] = 0
    assert not d.compute().any()
    assert_same(old.compute(), X)


def test_only_the_answer_leaves_the_servers(servers):
    x = noise((90_000, 4))
    with contextlib.ExitStack() as stack:
        relays = [stack.enter_context(contextlib.closing(Relay(address))) for address in servers]
        d = tensift.dask.put("x", x, [relay.address for relay in relays], token="t")
        for relay in relays:
            relay.calls.clear()
        d[d < -1] += 1
        x[x < -1] += 1
        assert_same(d[d[:, 2] > 3.5].compute(), x[x[:, 2] > 3.5])
        assert (
            (d > 0).count_nonzero().compute()
            == np.count_nonzero(d > 0).compute()
            == np.count_nonzero(x > 0)
        )
    for relay in relays:
        assert 0 < sum(call.sent + call.received for call in relay.calls) < 10_000
        assert {call.metadata["authorization"] for call in relay.calls} == {"Bearer t"}


def blocks(address, name="x"):
    with tensift.Client(address) as client:
        return [block.name.rpartition("/")[2] for block in client.list(f"{name}/")]


def test_where_blocks_live(d, servers):
    assert d.chunks == ((230, 230, 230, 230, 80), (4,))
    assert blocks(servers[1]) == ["1-of-5", "4-of-5"]
    with pytest.raises(KeyError, match="block 2"):
        tensift.dask.open("x", servers[:2])

    replaced = tensift.dask.put("x", da.from_array(X, chunks=(500, 2)) + 1, servers)
    assert_same(replaced.compute(), X + 1)
    assert [blocks(address) for address in servers] == [["0-of-2"], ["1-of-2"], []]
    assert_same(tensift.dask.put("x", X[:0], servers).compute(), X[:0])

    tensift.dask.delete("x", servers)
    with pytest.raises(KeyError, match="'x'"):
        tensift.dask.open("x", servers)


def test_an_array_is_replaced_by_one_made_from_it(servers):
    d = tensift.dask.put("x", np.arange(8), servers, rows_per_block=2)
    with dask.config.set(scheduler="synchronous"):
        d = tensift.dask.put("x", d[::-1], servers, rows_per_block=2)
    assert_same(d.compute(), np.arange(8)[::-1])


def test_a_failed_put_leaves_the_old_array_and_nothing_else(servers):
    with Server("--store-limit", "64KiB") as small:
        both = [servers[0], small.address]
        tensift.dask.put("full", np.zeros(8), both)
        for large in (np.ones(40_000), da.ones(40_000, chunks=20_000)):
            with pytest.raises(tensift.OutOfMemoryError):
                tensift.dask.put("full", large, both)
            assert_same(tensift.dask.open("full", both).compute(), np.zeros(8))
            assert [blocks(address, "full") for address in both] == [["0-of-2"], ["1-of-2"]]


def test_what_a_killed_put_left_is_ignored_and_then_deleted(d, servers):
    with tensift.Client(servers[2]) as client:
        client.put(f"x/{2 * time.time_ns()}/2-of-5", X[:230])  # By a clock that is far ahead.
    assert_same(tensift.dask.open("x", servers).compute(), X)
    assert_same(tensift.dask.put("x", -X, servers).compute(), -X)
    assert blocks(servers[2]) == ["2-of-3"]


def test_a_server_may_be_listed_under_two_addresses(servers):
    twice = [servers[0], servers[0].replace("127.0.0.1", "localhost")]
    for x in (X, -X):
        assert_same(tensift.dask.put("twice", x, twice).compute(), x)
    tensift.dask.delete("twice", twice)
    assert not blocks(servers[0], "twice")


def test_a_filtered_array_can_be_put(d, servers):
    kept = tensift.dask.put("kept", d[d[:, 0] > 0], servers)
    assert kept.shape == X[X[:, 0] > 0].shape
    assert_same(kept.compute(), X[X[:, 0] > 0])
    tensift.dask.delete("kept", servers)


@pytest.mark.parametrize("rows", [8, 100_000])
def test_what_was_made_from_an_array_outlasts_a_write(servers, rows):
    x = ar(rows, 2) - 5
    d, reopened = tensift.dask.put("x", x, servers), tensift.dask.open("x", servers)
    m, total, first, turned = d < 0, d.sum(), d[0], d.T
    copies = [d.copy(), copy.copy(d), copy.deepcopy(d)]
    d[m] = 1
    d[~m] = 0
    d[0], d[-1] = d[-1], d[0]
    expected = (x < 0).astype(int)
    expected[[0, -1]] = expected[[-1, 0]]
    assert_same(reopened.compute(), expected)
    tensift.dask.delete("x", servers)
    assert total.compute() == x.sum()
    for value, old in [(first, x[0]), (turned, x.T), *((backup, x) for backup in copies)]:
        assert_same(value.compute(), old)


def test_a_write_keeps_nothing_for_what_has_been_computed_and_dropped(start_server):
    address = start_server("--store-limit", "4MiB").address
    with dask.config.set(scheduler="threads"):
        d = tensift.dask.put("x", np.ones(3 << 20, "int8"), [address])
        assert d.sum().compute() == d.compute().sum() == d[d > 0].sum().compute()
        d[d > 0] += 1
        d[:] = 5
        assert d.max().compute() == 5


def test_an_expression_can_be_assigned_into(d):
    z = alias = d * 2
    for same in (+d, d.repeat(1, axis=0), np.repeat(d, 1, axis=0), np.copy(d)):
        same[0] = 9
    before, expected = z + 0, X * 2
    for array in (z, expected):
        array[array > 1] = 0
        array[3] = 7
        array **= 2
    assert_same(alias.compute(), expected)
    assert_same(before.compute(), X * 2)
    assert_same(d.compute(), X)


def test_threads_lose_no_update(servers):
    d = tensift.dask.put("x", np.zeros(9, int), servers)

    def add(_):
        d[d >= 0] += 1
        d[[0, 8]] += 1
        d[4] += 1
        d[0] = 2 * d[0] - d[0] + d[1] * 0 + np.array(1)
        d[8] += d[0] * 0 + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(20)))
    assert_same(d.compute(), [60, 20, 20, 20, 40, 20, 20, 20, 60])


@pytest.mark.filterwarnings("ignore:.*not implemented by Dask")
def test_a_write_reaches_the_array_or_raises_where_numpy_makes_no_copy(servers):
    d = tensift.dask.put("x", ar(4, 2), servers)
    d.conj()[0] = d.astype(d.dtype, copy=False)[1] = -1
    d.flatten()[-1] = np.copy(a=d)[-1] = -2
    with pytest.raises(ValueError, match="read-only"):
        np.split(d, 2)[1][0] = -3
    assert_same(d.compute(), [[-1, -1], [-1, -1], [4, 5], [6, 7]])


def test_an_element_and_a_product_are_values_of_their_own(servers):
    d = tensift.dask.put("x", np.array([2, 3]), servers)
    outer, row, element = np.einsum("i,j->ij", d, d), d[0][None], d[1]
    outer[0] = row[0] = 0
    assert_same(outer.compute(), [[0, 0], [6, 9]])
    assert (row.compute().tolist(), d.compute().tolist()) == ([0], [2, 3])
    assert (element * np.timedelta64(1, "D")).compute() == np.timedelta64(3, "D")
    assert not (element == "a").compute()


def test_a_pickled_array_writes_to_the_servers(d):
    e = pickle.loads(pickle.dumps(d))
    e[e > 0] = 0
    assert_same(d.compute(), np.minimum(X, 0))


def test_a_long_expression_reaches_the_workers(servers):
    total = d = tensift.dask.put("x", np.arange(3), servers[:1])
    for _ in range(1100):
        total = total + d
    assert_same(total.compute(), np.arange(3) * 1101)


def test_a_mask_over_later_axes(servers):
    x, land = ar(4, 2, 3), np.array([[True, False, True], [False, False, True]])
    d = tensift.dask.put("x", x, servers)
    assert_same(d[:, land].compute(), x[:, land])
    d[:, land] = x[:, land] = -1
    d[..., d[1] > 6] = x[..., x[1] > 6] = -2
    assert_same(d.compute(), x)
    assert (-2 in d, 99 in d, f"{d[0, 0, 1]:03d}") == (True, False, "-02")


def test_a_masked_array_is_refused(servers):
    masked = np.ma.masked_equal([1.0, -999.0, 3.0], -999)
    for x in (masked, da.ma.masked_equal(da.from_array(masked.data), -999)):
        with pytest.raises(tensift.DtypeError, match="filled"):
            tensift.dask.put("masked", x, servers)
