"""put, ls, rm, save, and @name as an operand."""

import re

import numpy as np
import pytest


def version(summary):
    return re.fullmatch(r".*, version (\d+)", summary)[1]


def test_filters_and_patches_on_the_server(cli):
    points = np.random.default_rng(0).random((50, 3), np.float32)
    np.save("points.npy", points)
    assert cli("put", "points", "points.npy").startswith("points: float32 (50, 3), version ")
    assert cli("get", "@points", "@points[:, 2] > 0.5") == str(points[points[:, 2] > 0.5])

    cli("set", "@points", "1", "@points[1] * (1 / 3)")
    points[1] *= 1 / 3
    cli("assign", "@points", "(@points > 0.2) & ~(abs(@points) >= 0.4)", "-1", "-o", "copy.npy")
    points[(points > 0.2) & ~(abs(points) >= 0.4)] = -1
    cli("get", "@points", "-o", "fetched.npy")
    for file in ["copy.npy", "fetched.npy"]:
        np.testing.assert_array_equal(np.load(file), points, strict=True)


def test_only_a_write_to_the_name_itself_changes_it(cli):
    cli("put", "t", "[1, 2]")
    assert cli("set", "@t[::-1]", "0", "9") == "[9 1]"
    assert cli("reshape", "@t", "2,1") == "[[1]\n [2]]"
    assert cli("get", "@t") == "[1 2]"
    cli("fill", "@t", "[True, False]", "7")
    cli("scatter", "@t", "[False, True]", "[8]")
    assert cli("get", "@t") == "[7 8]"


def test_mask_operators_take_integers_bit_by_bit(cli):
    cli("put", "flags", "[1, 2]")
    cli("put", "mask", "[True, False]")
    assert cli("get", "~@mask") == "[False  True]"
    assert cli("get", "@mask & @flags") == "[1 0]"
    assert "compare first" in cli.refusal(4, "get", "@flags > 0.5 & @mask")


def test_repeats_accumulate(cli):
    cli("put", "t", "[0, 0]")
    cli("set", "@t", "[0, 0, 1]", "1", "--accumulate", "add")
    assert cli("get", "@t") == "[2 1]"
    assert "not divide" in cli.refusal(4, "set", "@t", "0", "1", "--accumulate", "divide")


def test_conditional_writes(cli):
    first = version(cli("put", "t", "[1]", "--if-absent"))
    cli.refusal(7, "put", "t", "[2]", "--if-absent")
    second = version(cli("set", "@t", "0", "3", "--if-version", first))
    cli.refusal(7, "set", "@t", "0", "4", "--if-version", first)
    cli.refusal(7, "rm", "t", "--if-version", first)
    assert cli("get", "@t") == "[3]"
    assert cli("rm", "@t", "--if-version", second) == f"deleted t: int64 (1,), version {second}"
    assert '"t"' in cli.refusal(6, "get", "@t")
    assert "resident" in cli.refusal(2, "set", "[1]", "0", "4", "--if-version", first)


def test_lists_by_prefix_and_namespace(cli):
    assert cli("ls") == ""
    first = version(cli("put", "model/w", "[[1.5, 2]]", "--dtype", "float16", "--ttl", "1h"))
    cli("put", "ls", "True", "--transient")
    header, row = (re.split(r"  +", line) for line in cli("ls", "model/").splitlines())
    assert header == ["NAME", "DTYPE", "SHAPE", "SIZE", "DEVICE", "VERSION", "SAVED", "TTL"]
    assert row[:4] + row[5:7] == ["model/w", "float16", "(1, 2)", "4 B", first, first]
    assert re.fullmatch(r"1h|59m\d+s", row[7])
    assert [line.split()[0] for line in cli("ls").splitlines()] == ["NAME", "ls", "model/w"]
    assert cli("ls", "ls").split()[-2] == "-"
    assert cli("ls", "--namespace", "elsewhere") == ""


def test_names_with_operators_in_them(cli):
    cli("put", "run-1/w", "[4]")
    cli("put", "my points", "@run-1/w / 2")
    assert cli("get", '@"my points" - 1') == "[1.]"
    assert "put spaces around" in cli.refusal(6, "get", "@run-1/w/2")


def test_names_from_a_model_cache(cli):
    cli("put", "models--a/w", "[4]")
    cli("put", "t", "[1]")
    assert cli("get", "@models--a/w") == "[4]"
    assert cli("get", "@models--a/w - @t--2") == "[5]"


@pytest.mark.parametrize("name", ["year=2024/x", "my points", "a:b", "a//b", "w(1)", "run-"])
def test_a_name_that_needs_quotes_is_shown_with_them(cli, name):
    quoted = f'@"{name}"'
    cli("put", name, "[0]")
    assert f"quote it: '{quoted}'" in cli.refusal(4, "get", f"@{name}")
    assert f"quote it: '{quoted}'" in cli.refusal(4, "get", "[7]", f"@{name}")
    assert cli("get", "[7]", quoted) == "[7]"
    assert cli("rm", quoted).startswith(f"deleted {name}: ")


def test_a_saved_tensor_outlives_its_server(cli, start_server, tmp_path):
    cli.env["TENSIFT_SERVER"] = start_server("--in-memory").address
    cli("put", "t", "[1]")
    cli.refusal(10, "save", "t")

    with start_server("--data-dir", tmp_path / "data") as first:
        cli.env["TENSIFT_SERVER"] = first.address
        summary = cli("put", "t", "[1, 2]")
        assert cli("save", "t") == f"saved {summary}"
    cli.env["TENSIFT_SERVER"] = start_server("--data-dir", tmp_path / "data").address
    assert cli("get", "@t") == "[1 2]"


def test_appends_say_where_they_landed(cli):
    cli("put", "t", "[[1, 2]]", "--dtype", "int8")
    np.save("rows.npy", np.full((2, 2), 3.9))
    assert re.fullmatch(
        r"t: int8 \(3, 2\), version \d+, new rows 1:3", cli("append", "@t", "rows.npy")
    )
    cli("append", "t", "@t[:1] * 2")
    assert cli("get", "@t") == "[[1 2]\n [3 3]\n [3 3]\n [2 4]]"
    assert '(2,) do not fit "t", of shape (4, 2)' in cli.refusal(4, "append", "t", "[1, 2]")
    assert "300" in cli.refusal(4, "append", "t", "[[300, 0]]")
    cli.refusal(6, "append", "missing", "rows.npy")
    cli.refusal(7, "append", "t", "rows.npy", "--if-version", "1")


def test_a_watch_prints_each_answer_as_it_comes(cli):
    cli("put", "t", "[1, -1]")
    with cli.start("watch", "count_nonzero(@t > 0)") as watch:
        assert watch.stdout.readline() == "1\n"
        summary = cli("append", "t", "[5, 6]").rpartition(",")[0]
        assert watch.stdout.readline() == "3\n"
        assert cli("watch", "@t[-1]", "--count", "1", "--versions") == f"{summary}\n6"
        assert cli.run("watch", "@t[0]", "--timeout", "1s")[:2] == (9, "1\n")
        cli("rm", "t")
        assert watch.wait(60) == 6
    assert "nothing to watch" in cli.refusal(2, "watch", "[1]")
