"""Files as operands and as output."""

import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest


def test_selects_between_large_files(cli):
    x = np.random.default_rng(0).random((1500, 1000), np.float32)
    np.save("x.npy", np.asfortranarray(x))
    np.save("mask.npy", x > 0.5)
    assert cli("select", "x.npy", "mask.npy", "-o", "out.npy") == ""
    np.testing.assert_array_equal(np.load("out.npy"), x[x > 0.5], strict=True)
    cli("-o", "out.npy", "get", "x.npy > 0.25")
    np.testing.assert_array_equal(np.load("out.npy"), x > 0.25, strict=True)


def test_the_output_may_replace_an_operand(cli):
    np.save("x.npy", [1, -2, 3])
    cli("assign", "x.npy", "x.npy<0", "0", "-o", "x.npy")
    assert np.load("x.npy").tolist() == [1, 0, 3]


def test_reads_members_and_writes_each_format(cli):
    np.savez("both.npz", **{"layer.0/w": [1, 2, 3], "a mask": [True, False, True]})
    for output in ["out.npz", "out.safetensors"]:
        cli("select", "both.npz:layer.0/w", "both.npz:a mask", "-o", output)
        assert cli("get", f"{output}:arr_0") == cli("get", output) == "[1 3]"
    assert cli("get", "both.npz:layer.0/w", "both.npz:layer.0/w > 1") == "[2 3]"
    assert "layer.0/w" in cli.refusal(3, "get", "both.npz")


@pytest.mark.parametrize(
    "name", ["my data (1).npy", "2024-01.npy", "[old].npy", "a:b.npy", "größe.NPY", "no_extension"]
)
def test_takes_any_file_name(cli, name):
    with Path(name).open("wb") as file:
        np.save(file, [1, 0])
    assert cli("get", name) == "[1 0]"
    assert cli("get", "[7, 8]", name) == "[8 7]"


def test_a_file_does_not_hide_a_literal(cli):
    Path("1").touch()
    assert cli("get", "[5, 6, 7]", "1") == "6"
    assert cli("get", "[5, 6, 7]", "1:3") == "[6 7]"
    assert cli("fill", "[5]", "True", "1") == "[1]"


def test_files_stand_in_expressions_and_indices(cli):
    np.save("x.npy", [[1, 2], [3, 4]])
    np.save("rows.npy", [1, 0])
    assert cli("get", "x.npy", "rows.npy, -1") == "[4 2]"
    assert cli("get", "x.npy[0]-./rows.npy/2") == "[0.5 2. ]"


def test_dtype_names_what_a_file_does_not(cli):
    np.save("x.npy", np.array([1.5, -2], ml_dtypes.bfloat16))
    assert "bfloat16" in cli.refusal(3, "get", "x.npy")
    assert cli("cast", "x.npy", "float32", "--dtype", "bfloat16") == "[ 1.5 -2. ]"


def test_dtype_is_never_ignored(cli):
    np.save("x.npy", [1.5])
    assert "`tensift cast` converts" in cli.refusal(2, "get", "x.npy", "--dtype", "float32")
    assert cli("get", "x.npy", "--dtype", "float64") == "[1.5]"


@pytest.mark.parametrize(
    "name", ["gone.npy", "gone data.npy", "gone.npz:x", "gone", "gone.npy > 0"]
)
def test_names_a_missing_file(cli, name):
    message = cli.refusal(3, "select", "[1]", name)
    assert "MASK: gone" in message
    assert "No such file" in message


def test_a_refusal_leaves_the_output_as_it_was(cli):
    Path("out.npy").write_text("precious")
    cli.refusal(4, "select", "[1, 2, 3]", "[True, False]", "-o", "out.npy")
    assert os.listdir() == ["out.npy"]
    assert Path("out.npy").read_text() == "precious"


@pytest.mark.parametrize("output", ["missing/out.npy", "out.csv", "folder.npy", ""])
def test_a_bad_output_is_refused_before_any_work(cli, output):
    Path("folder.npy").mkdir()
    cli("put", "t", "[1]")
    assert output in cli.refusal(3, "set", "@t", "0", "2", "-o", output)
    assert cli("get", "@t") == "[1]"


def test_reports_output_that_cannot_be_written(cli):
    with Path("/dev/full").open("w") as full:
        code, _, errors = cli.run("get", "[1]", stdout=full)
    assert code == 3
    assert "No space left" in errors


def test_a_long_transfer_draws_a_bar_on_a_terminal_only(cli):
    np.save("x.npy", np.zeros(2**24, np.float32))
    shown = cli.on_a_terminal("get", "x.npy", "-o", "out.npy")
    assert "sending   [####################] 100% of 64 MiB" in shown
    assert "receiving [####################] 100% of 64 MiB" in shown
    assert shown.endswith("\r\x1b[K")
    assert cli.on_a_terminal("get", "[1]") == ""
    assert cli("count-nonzero", "x.npy") == "0"


@pytest.mark.parametrize("operand", ["<(cat x.npy)", "<(cat x.npz):a"])
def test_a_pipe_is_refused_by_name(cli, operand):
    np.save("x.npy", [1])
    np.savez("x.npz", a=[1])
    command = ["bash", "-c", f"tensift get {operand}"]
    done = subprocess.run(command, env=cli.env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 3
    assert "it is a pipe or a device, not a file" in done.stderr


def test_a_colon_in_the_output_may_be_part_of_its_name(cli):
    Path("12").write_text("notes")
    cli("get", "[1]", "-o", "12:30.npy")
    assert np.load("12:30.npy").tolist() == [1]
