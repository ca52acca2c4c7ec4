import re

import numpy as np

from tests.arrays import assert_same


def test_a_text_takes_files_residents_and_parameters(cli):
    np.save("x.npy", np.arange(4, dtype="f4"))
    np.savez("my archive.npz", w=[1, 0, 0, 1])
    cli("put", "t", "[5, 6, 7, 8]")
    text = "t[w > 0][-1] + (x.npy * z).sum() + x.npy.max() + len(rows)"
    parameters = ["t=@t", "w=my archive.npz:w", "z=0.5", "rows=[[1, 2], [3, 4]]"]
    assert cli("eval", text, *(f"--param={one}" for one in parameters)) == cli("get", "16.")
    assert cli("eval", "-ones(x.npy.shape)") == cli("get", "[-1., -1, -1, -1]")
    assert cli("eval", "x / 3", "--param", "x=[1]", "--dtype", "float16") == "[0.3333]"
    assert cli("eval", "-sum(@t)") == cli("get", "-26")


def test_a_write_says_what_it_made_and_a_result_has_standard_output_to_itself(cli):
    assert re.fullmatch(r"t: int64 \(3,\), version \d+", cli("eval", "@t = arange(3)"))
    code, output, errors = cli.run("eval", "@t[0] = 7; @t")
    assert (code, output) == (0, cli("get", "[7, 1, 2]") + "\n")
    version = re.fullmatch(r"t: .*version (\d+)\n", errors)[1]
    assert "(4,)" in cli("eval", "@t.append([3])", "--if-version", version)
    stale = cli.run("eval", "@t[0] = 0", "--if-version", version)
    assert stale[0] == cli.run("set", "@t", "0", "0", "--if-version", version)[0] != 0


def test_several_results_are_printed_in_order_or_go_into_an_archive(cli):
    text = ", ".join(map(str, range(12)))
    assert cli("eval", text) == "\n".join(cli("get", str(n)) for n in range(12))
    cli("eval", "unique([3, 1, 3], return_counts=True)", "-o", "counts.npz")
    with np.load("counts.npz") as archive:
        assert_same(archive["result_0"], [1, 3])
        assert_same(archive["result_1"], [1, 2])


def test_a_mistake_changes_nothing(cli):
    cli("put", "t", "[1, 2]")
    assert "line 2, column 3: index 5" in cli.run("eval", "@t[0] = 0\n@t[5]")[2]
    assert "for the attribute, write (@t).T" in cli.run("eval", "@t[0] = 0; @t.T")[2]
    assert "line 1, column 16: expected" in cli.refusal(4, "eval", "@t[0] = 0; @t +")
    assert "needs a .npz" in cli.refusal(2, "eval", "@t[0] = 0; 1, 2", "-o", "two.npy")
    assert "ends in an expression" in cli.refusal(2, "eval", "@t[0] = 0", "-o", "none.npy")
    assert "one resident" in cli.refusal(2, "eval", "@t[0] = 0; @u = 1", "--if-version", "1")
    assert "NAME=OPERAND" in cli.refusal(2, "eval", "@t[0] = z", "--param", "z")
    assert cli("get", "@t") == cli("get", "[1, 2]")
