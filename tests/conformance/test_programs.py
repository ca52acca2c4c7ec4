"""Random programs of several statements give the same values on tensift as on NumPy.

Each statement is compiled as the body of a function whose variables are locals, since Python frees
temporaries and locals differently from globals. The oracle is NumPy with each index result copied.
`pytest --full -s` runs 20,000 programs, and prints what tensift refused.
"""

import collections
import copy
import re
import textwrap

import dask
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import tensift
import tensift.dask

# The refusals that docs/expressions.md and docs/dask.md list, by some words of their messages.
REFUSALS = ["would have made a view", "an assignment across servers"]

NAMES = ["t", "u", "m", "n", "a", "b", "i", "old"]
# Templates. `x` is a name of shape (4, 3, width), `w` a resident one, `k` a mask of that shape.
INDICES = [
    "{row}",
    "{row}, {column}",
    "{row}, {column}, 0",
    "{lo}:{hi}",
    "::-1",
    ":, {column}",
    "...",
    "[{row}, 1]",
    "{k}",
    "{x} > {c}",
    "{x}[:, 0, 0] > {c}",
    ":, {x}[0] > {c}",
    "{row}, {x}[1, :, 0] < {c}",
]
MASKS = ["{x} > {c}", "{x} == {x}", "~{k}", "{k} & ({x} < {c})", "{k}.copy()"]
WHOLES = [
    "{x} * 2 - {x}",
    "{x} + {c}",
    "-{x}",
    "{x}.copy()",
    "copy.copy({x})",
    "copy.deepcopy({x})",
    "{x}[:]",
    "{x}[:, ::-1]",
]
STATEMENTS = [
    "{K} = {mask}",
    "{V} = {whole}",
    "old = {x}[{index}]",
    "old = old + 1",
    "old += {c}",
    "old[...] = {c}",
    "i = {x}[{row}, {column}, 0]",
    "i *= 1.5",
    "i, old = old, i",
    "a = b",
    "a, b = b * 1, a * 1",
    "{K} = {V} > 0; old = None",
    "{w}[{index}] = {c}",
    "{w}[{index}] += {c}",
    "{w}[{index}] = {x}[{same}]",
    "{w}[{index}] -= {x}[{same}]",
    "{w}[{k}] = 1; {w}[~{k}] = 0",
    "{w}[{row}], {w}[{row}] = {w}[{row}], {w}[{row}]",
    "{w}[{row}, {column}, 0] *= 1.5",
    "{w}[{index}] = old",
    "{w}[:] = {x}",
    "{w} += {x}",
    "{w}[{row}][{column}] = {c}",
    "{V}[{index}] = {c}",
    "{V}[{index}] += {x}[{same}]",
    "{V} -= {x}",
    "{K}[{row}] = True",
    "{K} &= {x} > {c}",
]
# A Dask array has no client, and leaves NumPy's functions to Dask.
WITH_A_CLIENT = [
    "c['{name}'] = {whole}",
    "c['{name}'] = {V}",
    "c['t'], c['u'] = c['u'], c['t']",
    "c.execute(put={{'t': {x} + 1, 'u': {x} * 1}})",
    "del c['t']; c['t'] = start",
    "{V} = np.where({k}, {x}, {c})",
    "old = np.take({x}, [{row}], axis=0)",
    "old = np.count_nonzero({k})",
    "{w}[np.nonzero({k})] += 1",
    "{w}[: np.count_nonzero({x}[:, 0, 0] > 0)] = {c}",
]
FIELDS = {
    "w": st.sampled_from("tu"),
    "name": st.sampled_from("tu"),
    "x": st.sampled_from("ttuab"),
    "V": st.sampled_from("ab"),
    "k": st.sampled_from("mn"),
    "K": st.sampled_from("mn"),
    "c": st.integers(-3, 3),
    "row": st.integers(-4, 3),
    "column": st.integers(-3, 2),
    "lo": st.integers(-5, 2),
    "hi": st.integers(1, 5),
}
PARTS = {"index": INDICES, "mask": MASKS, "whole": WHOLES}


def fill(draw, template):
    index = None

    def field(match):
        nonlocal index
        if match[1] in PARTS:
            index = fill(draw, draw(st.sampled_from(PARTS[match[1]])))
        return str(draw(FIELDS[match[1]])) if match[1] in FIELDS else index

    return re.sub(r"\{(\w+)\}", field, template).replace("{{", "{").replace("}}", "}")


def run(statement, variables, **more):
    """Runs the statement in a function that holds the only references to its variables."""
    names = ", ".join(NAMES)
    source = f"""
        def body(variables):
            {names} = map(variables.pop, {NAMES})
            try:
                {statement}
            finally:
                variables.update(zip({NAMES}, ({names})))
    """
    scope = {"np": np, "copy": copy, **more}
    exec(textwrap.dedent(source), scope)
    scope["body"](variables)


class Copying(np.ndarray):
    """NumPy's array, but for copying each index result."""

    def __getitem__(self, index):
        return copy.copy(super().__getitem__(index))

    def __setitem__(self, index, value):
        self.view(np.ndarray)[index] = value  # A subclass's own would write to a `self[index]`.


class Names:
    """What a client is to the oracle."""

    def __init__(self, arrays):
        self._arrays = arrays

    def __getitem__(self, name):
        return self._arrays[name].copy()

    def __setitem__(self, name, value):
        self._arrays[name][...] = value

    def __delitem__(self, name):
        pass

    def execute(self, put):
        for name, value in put.items():
            self[name] = value


class Programs(RuleBasedStateMachine):
    """`connect(t, u)` returns those two as tensift's, and their client."""

    def __init__(self, connect, statements, tally):
        super().__init__()
        self.connect, self.statements, self.tally = connect, statements, tally
        self.refusals = None

    # At the larger widths masks and values stay on the server.
    @initialize(width=st.sampled_from([1, 2, 2, 400, 3000]), seed=st.integers(0, 9))
    def start(self, width, seed):
        t, u, self.first = np.random.default_rng(seed).integers(-4, 5, (3, 4, 3, width))
        *tensors, self.client = self.connect(t, u)
        self.ours = dict.fromkeys(NAMES) | dict(zip("tu", tensors, strict=True))
        self.theirs = dict.fromkeys(NAMES) | {"t": t.view(Copying), "u": u.view(Copying)}
        self.names, self.refusals = Names(dict(self.theirs)), set()
        self.both("m, n, a, b, i, old = t > 0, u < 0, t + 1, u * 2, t[0, 0, 0], u[1]")

    @rule(data=st.data())
    def write_or_keep(self, data):
        for _ in range(data.draw(st.integers(2, 4))):
            self.both(fill(data.draw, data.draw(st.sampled_from(self.statements))))

    @rule(name=st.sampled_from(NAMES))
    def look(self, name):
        ours, theirs = self.ours[name], self.theirs[name]
        if theirs is not None:
            ours, theirs = np.asarray(ours), np.asarray(theirs)
            np.testing.assert_array_equal(ours, theirs, strict=True, err_msg=name)

    def both(self, statement):
        """A statement that NumPy refuses is left out: a lazy one fails only when it is used."""
        trial = copy.deepcopy(self.theirs)
        try:
            run(statement, trial, c=Names(dict(trial)), start=self.first)
        except (IndexError, TypeError, ValueError):
            return
        self.tally["statements"] += 1
        note(statement)
        try:
            run(statement, self.ours, c=self.client, start=self.first)
        except tensift.Error as error:
            if not (listed := [words for words in REFUSALS if words in str(error)]):
                raise
            self.refusals.update(listed)
            self.tally[f"statements refused: {listed[0]}"] += 1
        else:
            run(statement, self.theirs, c=self.names, start=self.first)
            for name, value in self.theirs.items():
                if type(value) is np.ndarray:
                    self.theirs[name] = value.view(Copying)

    def teardown(self):
        if self.refusals is not None:
            self.tally.update(
                ["programs", *(f"programs with a refusal: {r}" for r in self.refusals)]
            )
            for name in NAMES:
                self.look(name)


def check(connect, statements, count):
    tally = collections.Counter()
    options = settings(
        max_examples=count,
        stateful_step_count=8,
        derandomize=True,
        database=None,
        phases=[Phase.generate],  # Shrinking takes minutes, and the programs are short.
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Programs(connect, statements, tally), settings=options)
    print(*(f"\n{number:7} {what}" for what, number in sorted(tally.items())))
    refused = sum(number for what, number in tally.items() if what.startswith("statements refused"))
    assert refused < tally["statements"] / 4


@pytest.mark.parametrize("count", [150, pytest.param(16_000, marks=pytest.mark.full)])
def test_on_resident_tensors(client, count):
    def connect(t, u):
        return client.put("t", t), client.put("u", u), client

    check(connect, STATEMENTS + WITH_A_CLIENT, count)


@pytest.mark.parametrize("count", [40, pytest.param(4_000, marks=pytest.mark.full)])
def test_on_dask_arrays(start_server, count):
    servers = [start_server("--log-requests", "none").address for _ in range(2)]

    def connect(t, u):
        arrays = (
            tensift.dask.put(*named, servers, rows_per_block=3) for named in (("t", t), ("u", u))
        )
        return *arrays, None

    with dask.config.set(scheduler="synchronous"):
        check(connect, STATEMENTS, count)
