"""A user's own expression or write as the operation, and two groups of callers at once."""

import csv
import io

import numpy as np
import pytest

import tensift


@pytest.fixture
def t(cli, server):
    with tensift.Client(server.address, namespace=cli.env["TENSIFT_NAMESPACE"]) as client:
        yield client.put("t", np.arange(6).reshape(2, 3))
        del client["t"]


def test_an_expression_is_asked_of_the_resident_tensor(cli, t):
    report = cli.loadtest("--requests 10 --op", "@t[:, 1:]")
    assert (report["successes"], report["operations"][0]["name"]) == (10, "@t[:, 1:]")
    assert report["received_bytes_per_second"] / report["requests_per_second"] == pytest.approx(
        32, 0.01
    )
    assert report["settings"]["shape"] is None


@pytest.mark.parametrize(
    "text",
    [
        "@t[0, 1] += 1",
        "@t[@t > 3] -= 2",
        "@t *= 2",
        "@t[1] = @t[0] + 9",
        "@t = @t[::-1]",
        "@t[0,0]+=1.5",
        "@t[1] **= 1",
        "@t[:, 2] <<= 1",
    ],
)
def test_a_write_lands_once_for_each_request_and_once_before_them(cli, t, text):
    scope = {"t": t.numpy()}
    cli.loadtest("--requests 4 --op", text)
    for _ in range(5):
        exec(text.replace("@", ""), scope)
    assert t.numpy().tolist() == scope["t"].tolist()


@pytest.mark.parametrize("mix", ["@t[0]=9,@t[1]=1", "select=9,@t=1"])
def test_what_may_be_meant_as_a_weight_writes_nothing(cli, t, mix):
    assert "a weight or a write" in cli.refusal(2, "loadtest", "--op", mix)
    assert t.numpy().tolist() == [[0, 1, 2], [3, 4, 5]]


def test_expressions_mix_with_the_testers_own_operations(cli, t):
    report = cli.loadtest(
        "--requests 40 --op", "select=2,sum(@t, axis=0)", "--op", "@'t'[0, 1] == 1"
    )
    counts = {each["name"]: each["requests"] for each in report["operations"]}
    assert counts == pytest.approx(
        {"select": 20, "sum(@t, axis=0)": 10, "@'t'[0, 1] == 1": 10}, abs=2
    )


def test_two_groups_are_reported_apart(cli, t):
    words = "--op", "@t[0, 0] += 1", "--beside", "--op", "select", "--concurrency", "3", "--verify"
    report = cli.loadtest("--rate 50 --duration 400ms -o both.html", *words)
    beside = report["beside"]
    assert (report["requests"], t[0, 0].item()) == (20, 21)
    assert (beside["operations"][0]["name"], beside["settings"]["concurrency"]) == ("select", 3)
    assert (beside["settings"]["duration_seconds"], beside["beside"]) == (0.4, None)
    assert beside["successes"] > 0
    assert (cli.folder / "both.html").read_text().count("<h1>") == 2

    def brief(*options):
        code, output, errors = cli.run("loadtest", "--warmup", "0", "--duration", "50ms", *options)
        assert code == 0
        assert all("The tester is a bottleneck" in line for line in errors.splitlines())
        return output

    assert "\nBeside it " in brief(*words)
    lines = csv.DictReader(io.StringIO(brief("--format", "csv", *words)))
    names = {line["scope"]: line["name"] for line in lines}
    assert (names["operation"], names["beside_operation"]) == ("'@t[0, 0] += 1", "select")


def test_each_group_has_its_own_token_and_thresholds(cli, start_server):
    (cli.folder / "tokens").write_text("a" * 16 + " name=first\n" + "b" * 16 + " name=second\n")
    server = start_server("--token-file", cli.folder / "tokens")
    first = f"--server {server.address} --token {'a' * 16} --duration 100ms --max-p99 1h"
    report = cli.loadtest(f"{first} --beside --token {'b' * 16} --op fill --max-p99 1ns", code=13)
    assert report["failures"][0].startswith("in the group beside it, p99 is")
    server.stop()
    calls = {
        (line.split("operation=")[1].split()[0], line.split("caller=")[1].split()[0])
        for line in server.log().splitlines()
        if "masked_" in line
    }
    assert calls == {("masked_select", "first"), ("masked_fill", "second")}


@pytest.mark.parametrize(
    ("code", "words", "cause"),
    [
        (2, ["--op", "@t[0]", "--verify"], "only the tester's own"),
        (2, ["--op", "@t[0]", "--resident"], "names its own operands"),
        (4, ["--op", "@t[0] +="], "--op: line 1, column 9: expected"),
        (4, ["--op", "@t += 0.5"], "the first @t += 0.5 on"),
        (6, ["--beside", "--op", "@absent"], "after --beside: the first @absent"),
        (2, ["--beside", "--duration", "1s"], "put them before --beside"),
        (2, ["--requests", "5", "--beside"], "no --sweep or --requests"),
        (2, ["--beside", "--beside"], "only two groups"),
        (2, ["--beside", "--rate", "x"], "after --beside: --rate"),
    ],
)
@pytest.mark.usefixtures("t")
def test_a_mistake_is_named(cli, code, words, cause):
    assert cause in cli.refusal(code, "loadtest", *words)
