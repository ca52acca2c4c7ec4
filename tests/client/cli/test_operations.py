"""Each command prints what NumPy would."""

import shlex

import numpy as np
import pytest

X = "[[1,-2,3],[0,5,-6]]"
x = np.array([[1, -2, 3], [0, 5, -6]])

CASES = {
    f"select {X} [True,False,True]": x[:, [0, 2]].ravel(),
    f"select {X} [False,True] --start-axis 0": x[[False, True]],
    f"--start-axis -1 select {X} [False,True,False]": x[:, [1]],
    f"select {X} [True,False,True] --vmap-axes 0": x[:, [0, 2]],
    "select [] []": np.array([]),
    "select [[],[]] [[]]": np.array([]),
    "select-grad [] [] 0": np.array([]),
    "fill [] [] 1": np.array([]),
    "scatter [] () [1]": np.array([]),
    "select-grad [1.,2.,3.,4.] [True,False,True] 2,1": np.array([[3.0], [7.0]]),
    f"assign {X} [0,1] -1": np.array([[1, -2, 3], [-1, -1, -1]]),
    f"assign {X} [True,False,True] [7,8] --start-axis 1": np.array([[7, -2, 8], [7, 5, 8]]),
    "assign [0,0] [False,True] 9007199254740993": np.array([0, 2**53 + 1]),
    "fill [1.,2.] [False,True] -inf": np.array([1, -np.inf]),
    "fill [1.,2.] [False,True] -.5": np.array([1, -0.5]),
    "scatter [0.,0.] [False,True] [7,8]": np.array([0.0, 7.0]),
    "where [True,False] [0.1,0.2] -1 --dtype float16": np.array([0.1, -1], np.float16),
    f"nonzero {X}": np.array(x.nonzero()),
    f"count-nonzero {X}": np.int64(5),
    f"count-nonzero {X} --axis -1": np.count_nonzero(x, axis=-1),
    f"get {X} '..., ::-1'": x[..., ::-1],
    f"get {X} -1:": x[-1:],
    f"get {X} '-1, None, [0, 2]'": x[-1, None, [0, 2]],
    f"get {X} []": x[[]],
    "get [[11]]": np.array([[11]]),
    "get -1-2j": np.complex128(-1 - 2j),
    "get -- -5": np.int64(-5),
    f"get '-{X} * 2'": -x * 2,
    f"set {X} '[0, 1], -1' [8,9]": np.array([[1, -2, 8], [0, 5, 9]]),
    f"reshape-like {X} [[0,0],[0,0],[0,0]]": x.reshape(3, 2),
    f"reshape-like {X} [[[0],[0]]] --lhs-begin 0 --lhs-end -1 --rhs-begin 0 --rhs-end 2": x[None],
    f"reshape {X} -1,2": x.reshape(-1, 2),
    f"reshape {X} '(6,)'": x.ravel(),
    "reshape [7] '()'": np.int64(7),
    f"cast {X} uint8": x.astype(np.uint8),
    "full 2,3 0.1 --dtype float32": np.full((2, 3), 0.1, np.float32),
    **{
        f"compare {name.replace('_', '-')} {X} 3": getattr(np, name)(x, 3)
        for name in ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
    },
    **{
        f"logical {name} {X} [0,0,1]": getattr(np, f"logical_{name}")(x, [0, 0, 1])
        for name in ["and", "or", "xor"]
    },
    f"logical not {X}": x == 0,
    "isnan [1,nan,inf]": np.array([False, True, False]),
    "isfinite [1,nan,inf]": np.array([True, False, False]),
    **{
        f"arithmetic {name} {X} -4": getattr(np, name)(x, -4)
        for name in ["add", "subtract", "multiply", "divide", "minimum", "maximum"]
    },
    f"arithmetic negative {X}": -x,
    f"arithmetic abs {X}": abs(x),
    "arithmetic sqrt [2,9] --dtype int16": np.sqrt(np.int16([2, 9])),
    "get '-sqrt(np.maximum([-1, 2], 1))'": -np.sqrt([1, 2]),
    "arithmetic multiply [1] '1 / 3' --dtype float32": np.float32([1]) * (1 / 3),
    "arithmetic multiply [1] 'sqrt(2)' --dtype float32": np.float32([1]) * np.sqrt(2),
    "arithmetic multiply [1,2] 0.5 --dtype int32": np.array([0.5, 1]),
}


@pytest.mark.parametrize("line", CASES)
def test_prints_what_numpy_would(cli, line):
    assert cli(*shlex.split(line)) == str(CASES[line])


def test_a_list_that_does_not_fit_x_is_refused_as_in_numpy(cli):
    cli("put", "small", "[1, 2]", "--dtype", "uint8")
    for target in [["@small"], ["[1, 2]", "--dtype", "uint8"]]:
        message = cli.refusal(4, "assign", *target, "[True, True]", "[7, 256]")
        assert "VALUE: the scalar 256 does not fit uint8" in message
