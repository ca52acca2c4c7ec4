"""Calls that other tensor libraries got wrong, or that they test for. Each stands for its kind."""

from math import inf, nan

import numpy as np
import pytest
from numpy import array, zeros
from numpy import s_ as s

import tensift
from tests.arrays import BFLOAT16, ar, assert_same

T, F = True, False


def raw(*values):
    return array(values, np.uint8).view(bool)


def ids(cases):
    return [f"{number}-{case[0]}" for number, case in enumerate(cases)]


# The operation, its arguments, and the elements of the result, which has the first one's dtype.
# fmt: off
RESULTS = [
    ("masked_select", ([5, 6, 7], [[T], [F], [T]]), [5, 6, 7, 5, 6, 7]),
    ("masked_select", ([[1], [2]], [T, F, T]), [1, 1, 2, 2]),
    ("masked_select", (ar(2, 3), T), ar(6)),
    ("masked_select", (zeros((0, 7)), [T] * 7), []),
    ("masked_select", (ar(4), [F] * 4), []),
    ("masked_select", (ar(2, 3).T, [T, T]), [0, 3, 1, 4, 2, 5]),
    ("masked_select", (ar(4), raw(255, 0, 2, 1)), [0, 2, 3]),
    ("masked_select", (ar(3, 2), [T, F, T], 0), [[0, 1], [4, 5]]),
    ("masked_select", ([[1, 2, 3], [4, 5, 6]], [T, F, T], None, (0,)), [[1, 3], [4, 6]]),
    ("masked_select", (ar(2, 2, 3), [[F, T], [F, F]], None, (2, 1)),
     [[[6], [9]], [[7], [10]], [[8], [11]]]),
    ("masked_select", ([], []), []),
    ("masked_select_grad", ([1.0, 2, 3, 4], [T, F, T], (2, 1)), [[3], [7]]),
    ("masked_select_grad", (zeros(0, "float16"), [F, F], (3, 2)), zeros((3, 2))),
    ("masked_assign", (ar(4), raw(2, 0, 255, 1), [7, 8, 9]), [7, 1, 8, 9]),
    ("masked_assign", (ar(4), [0.0, -0.0, nan, 1.0], 9), [0, 1, 9, 9]),
    ("masked_assign", (ar(3), [T, F, T], [9]), [9, 1, 9]),
    ("masked_assign", (array(1.0), T, 42.0), 42.0),
    ("masked_assign", (zeros((3, 0)), zeros((3, 0), bool), 1), zeros((3, 0))),
    ("masked_assign", (ar(2, 2), [T, F], 9), [[9, 9], [2, 3]]),
    ("masked_assign", (zeros((2, 3), int), [T, F, T], [7, 8], 1), [[7, 0, 8], [7, 0, 8]]),
    ("masked_assign", (zeros(2, "int64"), [F, T], 2**53 + 1), [0, 9007199254740993]),
    ("masked_assign", (zeros(1, "uint64"), [T], 2**63), [9223372036854775808]),
    ("masked_assign", (zeros(2, "float16"), [T, T], [-1e9, 65519]), [-inf, 65504.0]),
    ("masked_assign", (zeros(2, "int32"), [T, F], 3.9), [3, 0]),
    ("masked_assign", (zeros(2, "uint64"), [T, T], [2**64 - 1, 1.0]), [2**64 - 1, 1]),
    ("masked_assign", (zeros(1, "float32"), [T], 2**70), [2.0**70]),
    ("masked_scatter", (zeros(3, "int8"), [T, F, T], [7, 8, 9]), [7, 0, 8]),
    ("setitem", (ar(5), [0, 1, 0, 1], [6, 7, 8, 9]), [8, 9, 2, 3, 4]),
    ("setitem", (ar(2, 3), s[[1, 0], [2, 0]], [8, 9]), [[9, 1, 2], [3, 4, 8]]),
    ("setitem", (ar(2, 2, 2), s[[1, 0], ..., [0, 1]], 9), [[[0, 9], [2, 9]], [[9, 5], [9, 7]]]),
    ("setitem", (ar(2, 3), s[1, F, 2], 9), ar(2, 3)),
    ("setitem", (ar(2, 3), s[T, 1, None, T], [7, 8, 9]), [[0, 1, 2], [7, 8, 9]]),
    ("setitem", (ar(2, 3), s[1, ..., None], [[7], [8], [9]]), [[0, 1, 2], [7, 8, 9]]),
    ("setitem", (ar(2, 3), s[[[[1]]], T], 9), [[0, 1, 2], [9, 9, 9]]),
    ("setitem", (ar(2, 3), s[..., 0], array([[[7, 8]]])), [[7, 1, 2], [8, 4, 5]]),
    ("setitem", (zeros((2, 2), "float32"), 1, (T, 2)), [[0, 0], [1, 2]]),
    ("setitem", (ar(4), s[-9:3:2], 9), [9, 1, 9, 3]),
    ("setitem", (ar(4), s[3:0:2], 9), ar(4)),
    ("getitem", (ar(2, 3, 4), s[:, [0, 1], [0, 1]]), [[0, 5], [12, 17]]),
    ("getitem", (ar(2, 3, 4), s[:, [0, 1], ..., [0, 1]]), [[0, 12], [5, 17]]),
    ("getitem", (ar(4), s[:0]), []),
    ("getitem", (ar(4), s[:]), ar(4)),
    ("getitem", (ar(4), []), []),
    # To NumPy an empty mask fits any axis, and an index that is never used is never out of range.
    ("masked_assign", (ar(2, 2), zeros(0, bool), 1), ar(2, 2)),
    ("setitem", (ar(2, 2, 2), s[array([2**64 - 1], "uint64"), :, []], 1), ar(2, 2, 2)),
]

# The operation, its arguments, the built-in exception, and what the message must name.
REFUSALS = [
    ("masked_select", (ar(2), [1.0, 0.0]), TypeError, ["float64", "bool"]),
    ("masked_select", (ar(2), [1, 0]), TypeError, ["int64", "bool"]),
    ("masked_select", (ar(3, 4), [T, F, T]), ValueError, ["(3, 4)", "(3,)", "start_axis"]),
    ("masked_select", (zeros((2**20, 1)), np.ones((1, 2**20), bool)), MemoryError, ["limit"]),
    ("masked_select_grad", ([1.0], [T, F, T], (3,)), ValueError, ["1", "2"]),
    ("masked_select_grad", ([1.0, 2, 3], [T, F, T], (3,)), ValueError, ["3", "2"]),
    ("masked_assign", (ar(3), [T, F, T], [7, 8, 9]), ValueError, ["3", "2"]),
    ("masked_assign", (ar(3), [F, F, F], [1, 2]), ValueError, ["2", "0"]),
    ("masked_assign", (zeros(2, "uint8"), [T, F], 256), OverflowError, ["256", "uint8"]),
    ("masked_assign", (zeros(2, "uint8"), [T, F], [256]), OverflowError, ["256", "uint8"]),
    ("masked_assign", (ar(2), [T, F], -(2**63) - 1), OverflowError, ["value"]),
    ("masked_assign", (zeros(2, "int32"), [T, F], nan), ValueError, ["nan"]),
    ("masked_scatter", (zeros((5, 5)), [[F, T, T, F, F]], zeros(5)), ValueError, ["10", "5"]),
    ("getitem", (ar(4), [T, F]), IndexError, ["2", "4"]),
    ("getitem", (ar(2, 4), s[:, [0, 7]]), IndexError, ["7", "axis 1", "4"]),
    ("getitem", (ar(4), [0, 4]), IndexError, ["4", "axis 0"]),
    ("getitem", (ar(4), array([2**64 - 1], "uint64")), IndexError, [str(2**64 - 1)]),
    ("getitem", (ar(4), np.uint64(2**64 - 1)), IndexError, [str(2**64 - 1)]),
    ("getitem", (ar(4), s[0, 0]), IndexError, ["2", "1"]),
    ("getitem", (ar(4), s[..., ...]), IndexError, []),
    ("getitem", (ar(4), s[::0]), ValueError, ["step"]),
    ("getitem", (ar(4), 1.0), IndexError, ["float"]),
    ("getitem", (ar(4), s[:1.0]), TypeError, ["slice", "float"]),
    ("setitem", (ar(4), s[:3], [1, 2]), ValueError, ["(2,)", "(3,)"]),
    ("reshape_like", (ar(6), ar(4, 2)), ValueError, ["(6,)", "(4, 2)"]),
    ("reshape_like", (ar(6), ar(3, 2), 0, 2), ValueError, ["lhs_end", "2"]),
]
# fmt: on


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize(("operation", "arguments", "elements"), RESULTS, ids=ids(RESULTS))
def test_result(client, operation, arguments, elements):
    expected = array(elements, np.asarray(arguments[0]).dtype)
    assert_same(getattr(client, operation)(*arguments), expected)


@pytest.mark.parametrize(("operation", "arguments", "kind", "words"), REFUSALS, ids=ids(REFUSALS))
def test_refusal(client, operation, arguments, kind, words):
    with pytest.raises(kind) as raised:
        getattr(client, operation)(*arguments)
    assert isinstance(raised.value, tensift.Error)
    assert [word for word in words if word not in str(raised.value)] == []


@pytest.mark.parametrize(
    ("lhs", "rhs", "bounds", "shape"),
    [
        ((2, 3), (3, 2), (), (3, 2)),
        ((30, 7), (15, 2, 4), (0, 1, 0, 2), (15, 2, 7)),
        ((3, 5), (1, 15, 4), (0, None, 1, -1), (15,)),
        ((30, 12), (4, 2, 2, 3), (-1, None, 1, None), (30, 2, 2, 3)),
        ((1, 1, 7, 3, 1, 1), (81, 1, 1, 21), (1, -1, 1, None), (1, 1, 1, 21, 1)),
        ((), (1, 1), (), (1, 1)),
    ],
)
def test_reshape_like(client, lhs, rhs, bounds, shape):
    x = ar(*lhs).astype("float32")
    assert_same(client.reshape_like(x, zeros(rhs, "int32"), *bounds), x.reshape(shape))


def test_moving_an_element_keeps_its_bits(client):
    assert_same(client.where([T], [-0.0], [1.0]), [-0.0])
    signalling = array([0x7F80_1234, 0xFFC0_0001], "uint32").view("float32")
    assert_same(client.masked_select(signalling, [T, T]), signalling)


def test_python_scalars_are_weak_and_numpy_scalars_are_strong(client):
    x = client.lazy(array([0.1], "float32"))
    assert_same((x > 0.1).numpy(), [F])
    assert_same((x > array(0.1)).numpy(), [T])
    assert_same((x > np.float64(0.1)).numpy(), [T])
    assert_same(client.where([T, F], np.ones(2, BFLOAT16), 0.0), array([1, 0], BFLOAT16))


def test_integers_past_64_bits(client):
    top = client.lazy(array([2**64 - 1], "uint64"))
    assert_same((top < 2**64).numpy(), [T])
    assert_same((top == 2**64).numpy(), [F])
    assert_same((top / 2**65).numpy(), [0.5])
    assert_same((client.lazy(np.float32(1)) * 2**70).numpy(), np.float32(2**70))
    with pytest.raises(OverflowError):
        (top + 2**64).numpy()


def test_a_value_is_read_before_anything_is_written(client):
    t = client.put("t", ar(5000))
    t[np.ones(5000, bool)] = t[::-1]
    assert_same(t.numpy(), ar(5000)[::-1])


@pytest.mark.full
def test_more_than_2_to_the_31_elements(start_server):
    size = 2**31 + 1
    with tensift.Client(start_server("--memory-limit", "8GiB").address) as client:
        t = client.put("t", client.lazy(np.int8(0)).broadcast_to(size))
        t[-1] = 7
        assert_same(t[t != 0].numpy(), array([7], "int8"))
        assert_same(t.nonzero().numpy(), [[2147483648]])
