"""Where the functions that have no operator run, and what it takes to decide."""

from fractions import Fraction

import numpy as np
import pytest

import tensift
from tests.arrays import assert_same, noise

X = abs(noise((5, 4)))
Z = X + 1j * noise((5, 4), seed=1)

# Each is run with `t` and `z` NumPy's arrays, and with lazy tensors.
ON_THE_SERVER = {
    "np.sqrt(t)": ["DescribeTensor"],
    "np.sqrt(t[t > 1].reshape(-1, 1))": ["Execute"],
    "np.median(t, axis=0)": ["DescribeTensor"],
    "np.maximum([1, 0, 1, 0], t)": [],
    "np.maximum(z == z[0], np.float16(0.5))": [],
    "np.minimum(t, z)": [],
    "np.maximum(t, 1j)": [],
    "np.max(z, axis=1)": [],
    "np.maximum(t, 2**70)": [],
}
IN_NUMPY = [
    "np.sqrt(z)",
    "np.sqrt(z[t > 1][::2])",
    "np.sqrt(t.astype('complex128'))",
    "np.sqrt(np.where(t > 1, t, 1j))",
    "np.minimum(t, np.longdouble(1))",
    "np.minimum(t, Fraction(1, 2))",
    "np.minimum(t, np.ma.masked_greater(X, 1))",
    "np.sqrt(t, dtype='float64')",
    "np.sqrt(t, out=np.ones_like(X), where=t > 1)",
    "np.maximum.accumulate(t)",
    "np.minimum.outer(t[0], t[1])",
]


def evaluate(expression, t, z):
    return eval(expression, globals() | {"Fraction": Fraction}, {"t": t, "z": z})


@pytest.mark.parametrize(("expression", "calls"), ON_THE_SERVER.items())
def test_a_real_operand_stays_on_the_server(client, watched, relay, expression, calls):
    client.execute(put={"t": X, "z": Z})
    lazy = evaluate(expression, watched.resident("t"), watched.resident("z"))
    assert relay.take_methods() == calls
    assert_same(lazy.numpy(), evaluate(expression, X, Z))


@pytest.mark.parametrize("expression", IN_NUMPY)
def test_numpy_runs_what_the_server_would_refuse(client, expression):
    result = evaluate(expression, client.put("t", X), client.put("z", Z))
    expected = evaluate(expression, X, Z)
    assert type(result) is type(expected)
    np.testing.assert_array_equal(result, expected, strict=True)


def test_numpy_joins_tensors_of_two_servers(client, start_server):
    with tensift.Client(start_server().address) as other:
        assert_same(np.minimum(client.put("t", X), other.put("t", 1 - X)), np.minimum(X, 1 - X))
