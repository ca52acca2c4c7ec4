"""The Python blocks of the manual run as they stand, but for the servers' addresses."""

import re
from pathlib import Path

import numpy as np
import pytest

import tensift
from tensift._functions import COMPOSED
from tensift._operations import ARITHMETIC
from tensift._routines import ROUTINES
from tests.arrays import assert_same

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def run_blocks(page, addresses, **names):
    code = "".join(blocks(page))
    exec(re.sub(r"(\w+):50051", lambda host: addresses[host[1]], code), names)
    return names


def test_python(start_server):
    with run_blocks("python.md", {"localhost": start_server().address})["c"] as client:
        row = np.sqrt(np.float32([100, 101, 102, 3]))
        row[:3] -= [0.5, 0.5, 0.5]
        assert_same(client["points"][0].numpy(), row)


def test_expressions(client):
    names = run_blocks("expressions.md", {}, c=client, np=np)
    assert names["monthly"].values.tolist() == [15, 44.5]
    values = [names[name].numpy().tolist() for name in ("t", "first", "z", "backup")]
    assert values == [[1, 0, 0, 1], 3, [7, 0, 0, 7], [1, 0, 0, 1]]


def test_functions(client):
    points = np.random.default_rng(0).random((1000, 3))
    names = run_blocks("functions.md", {}, c=client, np=np, points=points)
    assert names["counts"].numpy().tolist() == [2, 1]
    assert int(np.count_nonzero(names["t"][:, 2] == 0)) == 10


def listed_in(page, heading, column):
    section = (DOCS / page).read_text().partition(f"## {heading}\n")[2]
    table = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0]
    return [re.findall(r"`([\w.]+)`", row.split("|")[column]) for row in table.splitlines()]


def test_the_list_of_functions_is_the_servers():
    listed = [name for row in listed_in("functions.md", "The list", 2) for name in row]
    functions = [op.removeprefix("OP_").lower() for op in ARITHMETIC.values()]
    assert sorted(listed) == sorted([*functions, *ROUTINES, "isnan", "isfinite"])

    root = DOCS.parent
    in_cpp = re.findall(r'\w+\{"([\w.]+)"\}', (root / "core/program/numpy.h").read_text())
    assert sorted(in_cpp) == sorted(listed)
    ours, pythons = (
        root / folder / "routines.txt" for folder in ("core/program", "client/python/tensift")
    )
    assert ours.read_text() == pythons.read_text(), "run ./dev lint --fix"


def test_the_list_of_pythons_other_functions_is_whole():
    listed = {name for row in listed_in("expressions.md", "NumPy's functions", 1) for name in row}
    assert listed >= {function.__name__ for function in COMPOSED}


def test_the_list_of_a_texts_own_functions_and_methods_is_whole():
    listed = {name for row in listed_in("text.md", "Expressions", 2) for name in row}
    source = DOCS.parent / "core/language"
    builtins = re.findall(r'\{"(\w+) [a-z]', (source / "builtins.cc").read_text())
    methods = re.search(r"kMethods = .*?\}", (source / "library.cc").read_text(), re.DOTALL)[0]
    assert len(builtins) > 30
    assert listed >= {*builtins, *re.findall(r'"(\w+)"', methods)}


def test_text(client):
    page = (DOCS / "text.md").read_text()
    client.execute(put={"points": np.eye(3), "t": [-1.0, 2, -3, 4]})
    texts = re.search(r"```py\n(.*?)```", page, re.DOTALL)[1].splitlines()
    high, count, (shape, mean, _) = (client.eval(text, z=0.5, writes=True) for text in texts)
    assert (high.tolist(), count, shape, mean) == ([[0, 0, 1]], 2, 4, 0.5)
    for text in ("@t.maen()", "\n@t[7]"):
        with pytest.raises(tensift.Error) as mistake:
            client.eval(text)
        assert str(mistake.value) in page


def test_dask(start_server):
    addresses = {host: start_server().address for host in "abc"}
    assert run_blocks("dask.md", addresses, x=np.arange(12).reshape(3, 4))["d"].shape == (3, 4)


def test_readme(start_server):
    names = run_blocks("../README.md", {"localhost": start_server().address})
    x = names["x"]
    assert_same(names["positive"], x[x > 0])
    assert_same(names["high"], x[x[:, 2] > 0.5])


def test_shared_memory(start_server, unix_address):
    start_server("--listen", unix_address)
    code = "".join(blocks("shared-memory.md")).replace("unix:/tmp/tensift.sock", unix_address)
    exec(code, names := {})
    with names["c"]:
        assert_same(names["high"], names["x"][names["x"] > 0.5])


def test_residents(start_server, tmp_path):
    with tensift.Client(start_server("--data-dir", tmp_path).address) as client:
        t = run_blocks("residents.md", {}, client=client, points=-np.eye(3))["t"]
        assert not t.numpy().any()
        assert t.describe().saved_version == t.describe().version


def test_live(client):
    names = run_blocks("live.md", {}, c=client, np=np)
    assert (names["where"], names["counts"]) == (slice(0, 1000), [1002, 1003, 1004])


def test_backup(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client.put("model/w", [1])
    run_blocks("backup.md", {}, c=client)
    assert list(client) == ["model/w", "old/model/w"]


def test_libraries(client):
    names = run_blocks("libraries.md", {}, c=client, np=np)
    assert [example.tolist() for example in names["examples"]] == [[5, 7], [], [2, 3]]
