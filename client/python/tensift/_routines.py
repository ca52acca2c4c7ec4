"""NumPy's routines as steps. routines.txt, a copy of the server's table, has their parameters."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from tensift._arrays import dtype_to_wire
from tensift._errors import DtypeError
from tensift._graph import Expression, Node, step
from tensift._operands import Fields, is_huge, operand, tensor

# Values of NumPy's other options that ask for nothing more.
_DEFAULTS = {
    "casting": "same_kind",
    "device": None,
    "mode": "raise",
    "order": "C",
    "out": None,
    "subok": False,
    "weights": None,
}
# For these, NumPy's scalars are just numbers. As tensors they would hide the result's shape.
_NUMBERS = frozenset(
    [
        "axes",
        "axis",
        "axis1",
        "axis2",
        "bins",
        "correction",
        "ddof",
        "decimals",
        "density",
        "descending",
        "destination",
        "invert",
        "k",
        "keepdims",
        "kth",
        "largest",
        "minlength",
        "ord",
        "return_counts",
        "return_index",
        "return_inverse",
        "shape",
        "source",
        "start_or_stop",
        "step",
        "stop",
    ]
)
_NO_VALUE = vars(np)["_NoValue"]


class Parameter(NamedTuple):
    name: str
    is_required: bool
    takes_sequence: bool
    must_be_none: bool

    @classmethod
    def read(cls, word: str) -> "Parameter":
        return cls(word.strip("()[]="), word[-1] not in ")=", "[]" in word, word[0] == "(")


class Routine(NamedTuple):
    name: str
    parameters: dict[str, Parameter]
    positional: int  # How many may be given without a keyword.
    most_parts: int

    @classmethod
    def read(cls, line: str) -> "Routine":
        signature, _, parts = line.partition(" -> ")
        name, *words = signature.split()
        parameters = [Parameter.read(word) for word in words if word != "*"]
        positional = words.index("*") if "*" in words else len(words)
        return cls(name, {p.name: p for p in parameters}, positional, int(parts or 1))

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments by name. Raises DtypeError for one that the server does not take."""
        bound = dict(zip(self.parameters, args, strict=False))
        if len(args) > self.positional or bound.keys() & kwargs.keys():
            raise DtypeError(f"{self.name} is given too many arguments")
        bound |= kwargs
        for name, value in list(bound.items()):
            parameter = self.parameters.get(name)
            if parameter and not parameter.must_be_none and value is not _NO_VALUE:
                continue
            if not (is_default(name, value) or (parameter and value is None)):
                raise DtypeError(f"the server's {self.name} takes no {name}")
            del bound[name]
        if missing := [
            p.name for p in self.parameters.values() if p.is_required and bound.get(p.name) is None
        ]:
            raise DtypeError(f"{self.name} needs {missing[0]}")
        return bound

    def steps(self, bound: Mapping[str, Any]) -> list[Node]:
        """One for each of the results. NumPy gives a tuple if there are several."""
        arguments = [
            {"keyword": name, **_argument(self.parameters[name], value)}
            for name, value in bound.items()
        ]
        count = self.most_parts
        if flags := [name for name in self.parameters if name.startswith("return_")]:
            count = 1 + sum(bool(bound.get(name)) for name in flags)
        return [
            step("routine", function=self.name, arguments=arguments, part=part)
            for part in range(count)
        ]


_TABLE = (files("tensift") / "routines.txt").read_text().splitlines()
ROUTINES = {row.name: row for row in (Routine.read(line) for line in _TABLE if line[:1].isalpha())}


def is_default(name: str, value: Any) -> bool:
    """For an option that the server lacks."""
    if name not in _DEFAULTS or not isinstance(value, str | bool | None):
        return value is _NO_VALUE
    return value == _DEFAULTS[name]


def _argument(parameter: Parameter, value: Any) -> Fields:
    name = parameter.name
    if value is None:
        return {}
    if name == "dtype":
        return {"dtype": dtype_to_wire(value)}
    if isinstance(value, str):
        return {"text": value}
    is_listed = isinstance(value, list | tuple | range) and not isinstance(value, Expression)
    if parameter.takes_sequence and (is_listed or (type(value) is np.ndarray and value.ndim)):
        items = value.tolist() if name == "q" and not is_listed else value
        return {"sequence": {"items": [_operand(name, item) for item in items]}}
    if name == "where" and (is_listed or type(value) is int):
        value = np.asarray(value, bool)
    if name == "indices" and is_listed:
        value = tensor("index", value, if_empty=np.intp)
    return _operand(name, value)


def _operand(name: str, value: Any) -> Fields:
    if name == "arrays":
        return {"name": tensor("x", value)}
    if name in _NUMBERS and isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if is_huge(value):
        raise DtypeError(f"{name} does not fit 64 bits")
    return operand("mask" if name == "where" else name, value)
