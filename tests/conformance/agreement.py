"""How a test runs random calls, through a real server and through NumPy.

Each runs 150 fixed examples. TENSIFT_EXAMPLES=N runs N fresh ones of each instead.
"""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tensift
from tests.arrays import assert_same
from tests.conformance.strategies import outcome

EXAMPLES = int(os.environ.get("TENSIFT_EXAMPLES", "0"))
SETTINGS = settings(
    max_examples=EXAMPLES or 150,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def calls(arguments):
    """Runs the test on each tuple that `arguments(draw)` makes."""
    return lambda test: SETTINGS(given(call=st.composite(arguments)())(test))


def agree(ours, numpys, any_nan=False, other_faults=(), compare=None):
    """`other_faults` check one operand each: of two mistakes in a call, either may be named."""
    expected, refusal = outcome(numpys)
    if refusal is None:
        compare(ours(), expected) if compare else assert_same(ours(), expected, any_nan)
        return
    with pytest.raises(tensift.Error) as raised:
        ours()
    kinds = {refusal, *(outcome(check)[1] for check in other_faults)} - {None}
    assert isinstance(raised.value, tuple(kinds)), f"NumPy raises {kinds}"
