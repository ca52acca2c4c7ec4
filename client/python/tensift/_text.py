"""A text with its variables, as a request carries it. Only the server reads the text."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from tensift._arrays import TensorLike, TorchDevice
from tensift._errors import DtypeError, InvalidValueError
from tensift._graph import Expression, Load, Node, Store
from tensift._operands import Fields, operand

_OPTIONS = ("writes", "if_versions", "if_absent", "ttl", "transient", "timeout", "device", "out")


class Text:
    """What `eval` and `watch` were given.

    Attributes:
        nodes: The variables that are tensors, but for the resident ones.
        fields: Those of the ExecuteRequest.
    """

    def __init__(
        self,
        store: Store,
        source: str,
        variables: Mapping[str, TensorLike],
        writes: bool = False,
        if_versions: Mapping[str, int] | None = None,
    ) -> None:
        if not isinstance(source, str):
            raise DtypeError(f"the text must be a str, not {type(source).__name__}")
        if not source:
            raise InvalidValueError("the text is empty")
        self._store, self._source, self.writes = store, source, writes
        self.nodes: dict[str, Node] = {}
        self._parameters: dict[str, Fields] = {}
        for name, value in variables.items():
            self._add(name, value)
        self.fields = {
            "text": source,
            "parameters": self._parameters,
            "writes": writes,
            "if_versions": if_versions,
        }

    @property
    def torch_device(self) -> TorchDevice:
        return next((node.torch_device for node in self.nodes.values() if node.torch_device), None)

    @property
    def may_use_residents(self) -> bool:
        return "@" in self._source or any("resident" in one for one in self._parameters.values())

    def named_among(self, tensors: Iterable[Load]) -> set[Load]:
        """Those of the tensors that a variable stands for, or that an @ seems to name."""
        given = {parameter.get("resident") for parameter in self._parameters.values()}
        return {
            tensor
            for tensor in tensors
            if tensor.store == self._store
            and (
                tensor.name in given
                or re.search(rf"""@["']?{re.escape(tensor.name)}(?!\w)""", self._source)
            )
        }

    def check_keywords(self, names: Iterable[str]) -> None:
        """Refuses an unused variable that looks like an option, as if_version does."""
        for name in names:
            if name not in self._source and difflib.get_close_matches(name, _OPTIONS, cutoff=0.8):
                raise DtypeError(f"eval has no option {name!r}, and the text has no such variable")

    def _add(self, name: str, value: Any) -> None:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise InvalidValueError(f"a text cannot have a variable {name!r}")
        if isinstance(value, str):
            raise DtypeError(f"{name} is a str; for a resident tensor, pass resident({value!r})")
        if value is None or isinstance(value, tuple | slice):
            raise DtypeError(f"{name} is no number or tensor; spell {value!r:.40} in the text")
        handle = value._handle if isinstance(value, Expression) else None
        if handle and handle.store == self._store:
            self._parameters[name] = {"resident": handle.name}
        elif "scalar" in (fields := operand(name, value)):
            self._parameters[name] = fields
        else:
            self.nodes[name] = fields["name"]
