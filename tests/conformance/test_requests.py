"""Random programs give NumPy's bytes, whether they are one request or one for each step.

TENSIFT_PROGRAMS=N runs N of them on each back end, and TENSIFT_SEED=S starts from the seed S. Each
program has the next seed, so a failure comes again with its own seed and N=1.
"""

import os
import traceback

import pytest

import tensift
from tests.arrays import assert_same
from tests.conformance.generator import generate
from tests.conformance.steps import lazily, with_values
from tests.server_process import PROGRAMS, WITH_GPU

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNTS = {"cpu": 3000, "cuda": 500}
MOST_FAILURES = 5


def seeds(count):
    first = int(os.environ.get("TENSIFT_SEED", "0"))
    return range(first, first + int(os.environ.get("TENSIFT_PROGRAMS", count)))


def put_tensors(client, program):
    """Returns their handles. Where two start alike, the server may give them one buffer."""
    t, u = (program.tensors[name].array for name in "tu")
    client.execute(put={name: x.array for name, x in program.tensors.items()})
    if u is t:
        client.put("u", client.resident("t"))
    return {x: client.resident(name) for name, x in program.tensors.items()}


def build(client, step, lazies):
    return lazily(client, step.operation, with_values(step.arguments, lazies.get))


def check(arrays, values):
    for array, value in zip(arrays, values, strict=True):
        try:
            assert_same(array, value.array, any_nan=True)
        except AssertionError as error:
            error.add_note(f"in {value}")
            raise


def check_tensors(client, program):
    check(client.execute(*map(client.resident, program.final)).outputs, program.final.values())


def run_as_one_request(client, program, save_first=False):
    """Returns the device that it ran on."""
    lazies = put_tensors(client, program)
    for name in program.tensors if save_first else ():
        client.save(name)
    for step in program.steps:
        lazies[step] = build(client, step, lazies)
    outputs = [lazies[x] for x in program.outputs]
    puts = {name: lazies[x] for name, x in program.puts.items()}
    lazies.clear()  # Or the request would keep each step's value, and so could fuse none.
    reply = client.execute(*outputs, put=puts)
    check(reply.outputs, program.outputs)
    check_tensors(client, program)
    return reply.stats.device


def run_step_by_step(client, program):
    """Stores each step's value: over its first operand, if nothing else will read that."""
    handles = put_tensors(client, program)
    results = [*program.outputs, *program.final.values()]
    last_reader = {x: step for step in program.steps for x in step.operands()}
    for step in program.steps:
        spent = [x for x in step.operands()[:1] if last_reader[x] is step and x not in results]
        name = handles[spent[0]].name if spent else step.name
        handles[step] = client.put(name, build(client, step, handles))
    check(client.execute(*(handles[x] for x in results)).outputs, results)


@pytest.mark.parametrize("device", COUNTS)
def test_random_programs(start_server, device):
    all_seeds = seeds(COUNTS[device])
    programs = WITH_GPU if device == "cuda" else PROGRAMS
    flags = "--in-memory", "--device", device, "--log-requests", "failed"
    server = start_server(*flags, programs=programs)
    failures, elsewhere = [], 0
    with tensift.Client(server.address, timeout=120, retries=0) as client:
        for seed in all_seeds:
            program = generate(seed)
            try:
                elsewhere += not run_as_one_request(client, program).startswith(device)
                run_step_by_step(client, program)
            except (AssertionError, tensift.Error):
                failures.append(f"TENSIFT_SEED={seed}\n{program}\n{traceback.format_exc(limit=2)}")
                if len(failures) == MOST_FAILURES:
                    break
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
    assert server.stop() == 0, server.log()
    assert elsewhere <= len(all_seeds) / 10  # `--device cuda` only prefers a card.


@pytest.mark.parametrize("device", COUNTS)
def test_random_writes_survive_a_kill(start_server, tmp_path, device):
    """Writes to a saved tensor are recorded as patches, and the others mostly whole."""
    flags = "--data-dir", tmp_path, "--device", device, "--log-requests", "failed"
    binaries = WITH_GPU if device == "cuda" else PROGRAMS
    programs = {seed: generate(seed) for seed in seeds(COUNTS[device] // 3)}
    server = start_server(*flags, programs=binaries)
    for seed, program in programs.items():
        with tensift.Client(server.address, namespace=str(seed), retries=0) as client:
            run_as_one_request(client, program, save_first=seed % 4 > 0)
    server.kill()
    server = start_server(*flags, programs=binaries)
    for seed, program in programs.items():
        with tensift.Client(server.address, namespace=str(seed), retries=0) as client:
            check_tensors(client, program)
