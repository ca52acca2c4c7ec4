"""Random texts, and what Python makes of them on NumPy arrays."""

import ast
import random
import re
import warnings

import numpy as np

TENSORS = {
    "t": np.arange(12, dtype="f4").reshape(4, 3) / 2 - 2,
    "u": np.array([[3, -1, 0], [2, 2, 5], [-4, 1, 1], [0, 7, -2]], "i2"),
}
VARIABLES = {
    "x": np.array([1.5, -2, 0.25]),
    "i": np.array([2, 0, 1]),
    "b": np.array([3, 200, 0], "u1"),
    "m": np.array([True, False, True, True]),
    "k": 2,
    "z": 0.5,
}

NUMBERS = ["0", "1", "2", "3", "1", "2", "-1", "0.5", "2.", "1e1", "0x2", "True", "k", "z", "2j"]
TENSOR_NAMES = ["@t", "@u", "@u", "x", "i", "i", "b", "p"]
ARITHMETIC = ["+", "-", "*", "/", "//", "%", "**", "+", "-", "*"]
BITWISE = ["&", "|", "^", "<<", ">>"]
RELATIONS = ["<", "<=", "==", "!=", ">", ">="]
# A is any value, T is a tensor, M a mask, N a small integer and D a dtype.
FORMS = """
    np.abs(A); abs(A); np.floor(T); np.minimum(A, A); np.where(M, A, A); np.negative(T)
    np.sum(T); T.sum(axis=N); T.max(N, keepdims=True); np.min(T, axis=-1); T.argmax(); T.cumsum(N)
    np.count_nonzero(T, axis=N); T.any(); np.sort(T, axis=N); np.argsort(T, kind="stable")
    T.T; T.real; T.reshape(-1); T.reshape(N, -1); T.reshape((len(T), -1)); T.ravel(); T.copy()
    T.astype(D); np.array([A, A]); np.array([[N, N, 3]], dtype=D); np.clip(T, -1, 2)
    np.concatenate([T, T], axis=None); np.stack((T, T), N); np.unique(T, return_counts=True)[N]
    len(T); T.size; T.ndim; T.shape[N]; int(T.size * z); np.arange(len(T)); np.zeros(T.shape, D)
    np.full((N, T.ndim), N, dtype=T.dtype); np.ones(3, D); np.nonzero(T)[N]; np.flatnonzero(T)
    np.logical_and(A, A); np.less(A, A); np.append(T, A); np.take(T, [N, N]); ([N, N, N] + T)
    float(T.max()); T.sum().item(); min(len(T), N); round(T.size * z); T.shape[1:][N]; np.ptp(T)
    np.float32(N); np.int8(N); (A, A)[N]; np.isin(T, [1, 2]); np.argwhere(T); T.transpose(1, 0)
"""
FORMS = re.split(r"\s*[;\n]\s*", FORMS.strip())
DTYPES = ["np.float32", "'int32'", "float", "int", "bool", "np.int16"]


class Writer:
    """Makes one text. Operators are strung together with few parentheses, to try precedence."""

    def __init__(self, seed):
        self._random, self._names = random.Random(seed), []
        self._pick, self._chance = self._random.choice, lambda p: self._random.random() < p

    def text(self):
        statements = [self._statement() for _ in range(self._pick([0, 0, 1, 2, 3]))]
        results = [self._expression(2), *self._names]
        statements.append(", ".join(results + (["x", "i"] if statements else [])))
        return self._pick(["; ", "\n", "  # A remark.\n\n"]).join(statements)

    def _statement(self):
        kind, target = self._random.random(), self._pick([*TENSOR_NAMES, *self._names])
        update = self._pick(["=", "=", "=", *(f"{sign}=" for sign in ARITHMETIC + BITWISE[:2])][:9])
        value = self._expression(1)
        if kind < 0.45:
            return f"{target}[{self._index(1)}] {update} {value}"
        if kind < 0.55:
            return f"{target} {self._pick(ARITHMETIC + BITWISE)}= {value}"
        if kind < 0.62:
            return f"{self._pick(['@t', '@u'])} = {value}"
        if kind < 0.7:
            calls = [f"{target}.sort()", f"np.add.at({target}, {self._index_array()}, 1)"]
            return self._pick([*calls, f"{target}[0], {target}[1] = {target}[1], {target}[0]"])
        names = self._random.sample("vwy", self._pick([1, 1, 1, 2, 3]))
        if len(names) > 1:
            value = self._pick([self._tensor(1), f"({self._tensor(0)}).shape", f"{value}, x"])
        self._names = sorted({*self._names, *names})
        return f"{', '.join(names)} = {value}"

    def _expression(self, depth):
        signs = ARITHMETIC + (BITWISE if self._chance(0.3) else [])
        words = [self._operand(depth)]
        for _ in range(self._pick([0, 1, 1, 2, 3] if depth else [0, 0, 1])):
            words += [self._pick(signs), self._operand(depth)]
        if len(words) > 1 and self._chance(0.2):
            words[self._random.randrange(1, len(words), 2)] = self._pick(RELATIONS)
        return " ".join(words)

    def _operand(self, depth):
        sign = self._pick(["-", "-", "+", "~", "- -"]) if self._chance(0.15) else ""
        kind = self._random.random()
        if kind < 0.35:
            return sign + self._pick(NUMBERS)
        if kind < 0.6 or not depth:
            return sign + self._pick([*TENSOR_NAMES, *self._names])
        if kind < 0.7:
            return f"{sign}({self._expression(depth - 1)})"
        if kind < 0.8:
            return sign + self._tensor(depth)
        return sign + re.sub(
            r"(?<![.\w])[ATMND]\b", lambda hole: self._fill(hole[0], depth - 1), self._pick(FORMS)
        )

    def _fill(self, hole, depth):
        if hole == "A":
            return self._expression(depth)
        if hole == "T":
            return f"({self._tensor(depth)})"
        if hole == "M":
            return self._mask()
        return self._pick(DTYPES if hole == "D" else ["0", "0", "1", "-1"])

    def _tensor(self, depth):
        name = self._pick(TENSOR_NAMES)
        return f"{name}[{self._index(depth - 1)}]" if depth else name

    def _mask(self):
        return f"{self._pick(TENSOR_NAMES)} {self._pick(RELATIONS)} {self._pick(NUMBERS[:8])}"

    def _index_array(self):
        return self._pick(["i", "[0, 2, 0]", "(0,)", "[]", "np.nonzero(i)"])

    def _index(self, depth):
        items = ["0", "-1", "k", ":", ":", "1:", "::-1", "-2:k + 1", "None", "...", "len(i) - 1"]
        items += ["i[1]:", "m", self._index_array(), self._mask()]
        return ", ".join(self._pick(items) for _ in range(self._pick([1, 1, 2] if depth else [1])))


class BeyondTextsError(Exception):
    """Python has made an integer of over 64 bits."""


def _as_new_value(value):
    if type(value) is int and not -(2**63) <= value < 2**64:
        raise BeyondTextsError
    return value.copy() if isinstance(value, np.ndarray) else value


def _as_exponent(value):
    if type(value) is int and value > 1000:
        raise BeyondTextsError
    return value


def _call(name, node):
    return ast.Call(ast.Name(name, ast.Load()), [node], [])


class _NoViews(ast.NodeTransformer):
    """Copies each result, and what is assigned to a resident tensor's name."""

    def generic_visit(self, node):
        node = super().generic_visit(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow | ast.LShift):
            node.right = _call("_as_exponent", node.right)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("at_t", "at_u"):
            node.value = _call("_array", node.value)
        is_result = isinstance(node, ast.Subscript | ast.Attribute) and isinstance(
            node.ctx, ast.Load
        )
        return (
            _call("_as_new_value", node)
            if is_result or isinstance(node, ast.Call | ast.BinOp)
            else node
        )


def in_python(text):
    """The results, and the resident tensors afterwards. `p` is another name for @u."""
    source = re.sub(r"\bp\b", "at_u", text).replace("@", "at_")
    names = {
        "np": np,
        "_array": np.array,
        "_as_new_value": _as_new_value,
        "_as_exponent": _as_exponent,
    }
    names |= {name: _as_new_value(value) for name, value in VARIABLES.items()}
    names |= {f"at_{name}": array.copy() for name, array in TENSORS.items()}
    tree = ast.fix_missing_locations(_NoViews().visit(ast.parse(source)))
    last = tree.body.pop().value
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Bitwise inversion")  # Of a bool.
        warnings.filterwarnings("error", "invalid value encountered in cast")
        exec(compile(tree, "text", "exec"), names)
        result = eval(compile(ast.Expression(last), "text", "eval"), names)
    results = result if isinstance(result, tuple) else (result,)
    return [np.asarray(one) for one in results], [names[f"at_{name}"] for name in TENSORS]
