"""Help, mistakes, exit codes and the way to the server."""

import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs" / "cli.md").read_text()


def commands(cli):
    return re.findall(r"^  (\S+)", cli("--help").split("Commands:")[1].split("\n\n")[0], re.M)


def test_every_example_in_the_help_works(cli, start_server, tmp_path):
    cli.env["TENSIFT_SERVER"] = start_server("--data-dir", tmp_path / "data").address
    np.save("x.npy", [0.25, -1.0, 2.0])
    np.save("mask.npy", [True, False, True])
    np.save("points.npy", np.eye(3))
    for words in [[], *([name] for name in commands(cli))]:
        examples = re.findall(r"^  tensift (.*)", cli(*words, "--help"), re.M)
        assert examples, words
        for example in examples:
            if words == ["cancel"]:
                assert "may have ended" in cli.refusal(6, *shlex.split(example))
            else:
                cli(*shlex.split(example))


@pytest.mark.parametrize("page", ["README.md", "docs/cli.md", "docs/backup.md"])
def test_the_manual_shows_real_sessions(cli, page):
    examples = [
        example
        for block in re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.S)
        for example in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M)
    ]
    assert examples
    for line, expected in examples:
        shown = subprocess.run(
            f"{line} 2>&1", shell=True, env=cli.env, text=True, capture_output=True
        ).stdout
        assert re.sub(r"version \d+", "", shown) == re.sub(r"version \d+", "", expected), line


def test_the_manual_lists_every_command_and_exit_code(cli):
    for name in commands(cli):
        assert re.search(rf"`{name}[ `]", MANUAL), name
    for code, meaning in re.findall(r"(\d+)  (.*)", cli("--help").split("Exit codes:")[1]):
        assert f"| {code} | {meaning}" in MANUAL


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("", 2, "give a command"),
        ("masked_select 1 True", 2, 'did you mean "select"?'),
        ("select [1]", 2, "MASK is required"),
        ("put t [1] --if-absent=false", 2, "if-absent"),
        ("select [1, 2] True", 2, "quote an operand that has spaces"),
        ("select [1] True --axis 0", 2, 'select has no option "--axis"'),
        ("select [1] True --start-axis 1.5", 2, "--start-axis: expected a 64-bit integer"),
        ("get [1] --dtype float", 2, "choose from bool, int8"),
        ("info --timeout 5", 2, "such as 500ms"),
        ("info --server localhost", 2, "neither HOST:PORT nor unix:PATH"),
        ("compare > 1 2", 2, "OP is one of equal, not-equal"),
        ("logical and True", 2, "and takes two operands"),
        ("arithmetic abs 1 2", 2, "abs takes one operand"),
        ("arithmetic minimum 1", 2, "minimum takes two operands"),
        ("arithmetic root 1", 2, "abs, sqrt, minimum, maximum"),
        ("select [1,2 True", 4, 'X: expected "," or "]" at the end'),
        ("select [1,2] [1,0]", 4, "int64"),
        ("get [1,2] 0,,1", 4, "INDEX: expected an integer"),
        ("get [1,2] 2", 4, "2"),
        ("get [1,2] '[1,2] > 0 & [1,2] < 2'", 4, "comparisons do not chain"),
        ("get [300] --dtype int8", 4, "does not fit int8"),
        ("reshape [1,2] 2x1", 4, "SHAPE: expected a 64-bit integer"),
        ("rm nothing", 6, "nothing"),
        ("full 1000000,1000000 0", 8, "memory"),
        ("info --timeout 0", 9, "timed out"),
        ("get [1] --device cuda:99", 10, "cuda:99"),
    ],
)
def test_a_mistake_has_its_code_and_its_cause(cli, line, code, message):
    assert message in cli.refusal(code, *shlex.split(line))


def test_says_how_to_start_a_server(cli, start_server):
    stopped = start_server()
    stopped.stop()
    for address in [stopped.address, "unix:nothing.sock"]:
        message = cli.refusal(5, "info", "--server", address)
        assert f"no server answers at {address}" in message
        assert "`tensiftd`" in message


def test_the_option_beats_the_variable(cli, start_server, tmp_path):
    address = f"unix:{tmp_path}/s"
    start_server("--listen", address, "--memory-limit", "123MiB")
    info = cli("--server", address, "info")
    assert address in info
    assert "of 123 MiB in use" in info
    assert cli("--version").split()[1] in info


def test_stats_stay_out_of_the_result(cli):
    code, output, errors = cli.run("get", "[1]", "--stats", "--device", "cpu")
    assert (code, output) == (0, "[1]\n")
    assert errors.startswith("cpu: queued ")


def test_sends_the_token_and_takes_a_reason_from_the_future(cli):
    def refuse(_, context):
        context.set_trailing_metadata([("tensift-reason", "QUOTA_SPENT")])
        token = dict(context.invocation_metadata())["authorization"]
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"nothing left for {token}")

    methods = {"GetServerInfo": grpc.unary_unary_rpc_method_handler(refuse)}
    service = grpc.method_handlers_generic_handler("tensift.v1.TensorService", methods)
    with ThreadPoolExecutor(1) as threads:
        newer = grpc.server(threads, [service])
        port = newer.add_insecure_port("127.0.0.1:0")
        cli.env |= {"TENSIFT_SERVER": f"127.0.0.1:{port}", "TENSIFT_TOKEN": "secret\r\n"}
        newer.start()
        try:
            assert 'for Bearer secret (reason "QUOTA_SPENT")' in cli.refusal(8, "info")
            assert "UNIMPLEMENTED" in cli.refusal(1, "ls")
        finally:
            newer.stop(None).wait()
