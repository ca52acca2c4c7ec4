import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.languages.puppet import RefusalError

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())


def evaluate(value, values=None):
    is_expression = isinstance(value, str) and not value.startswith("@")
    return eval(value, dict(vars(np)), values) if is_expression else value


def check(puppet, gives=None, refused=None, says="", rows=None, listed=None, **order):
    if refused:
        with pytest.raises(RefusalError) as refusal:
            puppet(**order)
        assert (refusal.value.reason, says in refusal.value.message) == (refused, True), (
            refusal.value
        )
        return {}
    answer = puppet(**order)
    if gives is not None:
        expected = [evaluate(text, order.get("values")) for text in gives]
        for got, wanted in zip(answer["results"], expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            assert got.tobytes() == wanted.tobytes()
    assert rows is None or answer["rows"] == rows
    assert listed is None or listed in (answer["listed"], len(answer["listed"]))
    return answer


@pytest.mark.parametrize("name", CASES)
def test_case(puppet, relay, client, name):
    puppet("connect", address=relay.address, namespace=client.namespace)
    seen = None
    for call in map(dict, CASES[name]):
        rpc = call.pop("rpc", None)
        if "values" in call:
            call["values"] = {key: evaluate(value) for key, value in call["values"].items()}
        if "lines" in call:
            call["text"] = "\n".join(map(call["text"].format, range(call.pop("lines"))))
        if call.get("if_version") == "seen":
            call["if_version"] = seen
        if "if_versions" in call:
            call["if_versions"] = dict.fromkeys(call["if_versions"], seen)
        seen = check(puppet, **call).get("version", seen)
        assert rpc in (relay.take_methods(), None)
