"""A .npz or safetensors file that exists, as the output."""

import json
import os
import resource
import shlex
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

A, B, MASK = [1, 2, 3], [[4.5, 5.5]], [True, False, True]


def save(path, **members):
    arrays = {name: np.array(value) for name, value in members.items()}
    if path.endswith(".npz"):
        np.savez(path, **arrays)
    else:
        safetensors.numpy.save_file(arrays, path)


def load(path):
    if path.endswith(".npz"):
        with np.load(path) as archive:
            return {name: array.tolist() for name, array in archive.items()}
    return {name: array.tolist() for name, array in safetensors.numpy.load_file(path).items()}


def split_safetensors(path):
    """The header and the data."""
    raw = Path(path).read_bytes()
    end = 8 + int.from_bytes(raw[:8], "little")
    return json.loads(raw[8:end]), raw[end:]


@pytest.fixture(params=[".npz", ".safetensors"])
def extension(request):
    return request.param


@pytest.fixture
def file(cli, extension):
    save(f"f{extension}", a=A, b=B, mask=MASK)
    return f"f{extension}"


@pytest.mark.parametrize(
    ("line", "a"),
    [
        ("set F:a 0 5", [5, 2, 3]),
        ("set F:a.npy 0 5", [5, 2, 3]),
        ("assign F:a F:mask 0", [0, 2, 0]),
        ("fill F:a 'F:a > 1' 7", [1, 7, 7]),
        ("scatter F:a F:mask [8,9]", [8, 2, 9]),
        ("cast F:a bool", [True, True, True]),
        ("reshape F:a 3,1", [[1], [2], [3]]),
        ("reshape-like F:a [[0,0,0]]", [[1, 2, 3]]),
        ("arithmetic multiply 2 F:a", [2, 4, 6]),
        ("arithmetic add F:a F:mask", [2, 2, 4]),
        ("arithmetic negative F:a", [-1, -2, -3]),
        ("arithmetic true_divide F:a 2", [0.5, 1, 1.5]),
    ],
)
def test_a_changed_member_goes_back_to_its_place(cli, file, line, a):
    cli(*shlex.split(line.replace("F", file)), "-o", file)
    assert load(file) == {"a": a, "b": B, "mask": MASK}
    assert os.listdir() == [file]


def test_the_file_is_known_under_any_name(cli, file, extension):
    Path(f"link{extension}").symlink_to(file)
    Path("bare").symlink_to(file)
    Path("link.npy").symlink_to(file)
    Path(file).chmod(0o640)
    outputs = [f"./{file}", f"{cli.folder}/{file}", f"link{extension}", "bare", "link.npy"]
    for count, output in enumerate(outputs):
        cli("set", f"{file}:a", "0", str(count), "-o", output)
        cli("set", f"{output}:a", "1", str(count), "-o", file)
        assert load(file) == {"a": [count, count, 3], "b": B, "mask": MASK}
    assert Path(file).stat().st_mode & 0o777 == 0o640

    os.link(file, f"hard{extension}")
    cli("set", f"{file}:a", ":", "9", "-o", f"hard{extension}")
    assert load(f"hard{extension}") == {"a": [9, 9, 9], "b": B, "mask": MASK}


def test_a_named_member_is_added_or_replaced(cli, file, extension):
    cli("select", f"{file}:a", f"{file}:mask", "-o", f"{file}:größe/x:1")
    cli("set", f"{file}:a", "0", "5", "-o", f"{file}:b")
    assert load(file) == {"a": A, "b": [5, 2, 3], "mask": MASK, "größe/x:1": [1, 3]}

    Path(f"empty{extension}").touch()
    for new in (f"new{extension}", f"empty{extension}"):
        cli("get", "[1]", "-o", f"{new}:x")
        assert load(new) == {"x": [1]}


def test_an_only_member_keeps_its_name(cli, extension):
    save(one := f"one{extension}", w=A)
    cli("set", one, "0", "5", "-o", one)
    assert load(one) == {"w": [5, 2, 3]}
    cli("get", "[7]", "-o", one)
    assert load(one) == {"w": [7]}


def test_a_script_can_run_again(cli, extension):
    out = f"out{extension}"
    for run in range(3):
        cli("get", f"[{run}]", "-o", out)
        assert load(out) == {"arr_0": [run]}
    cli("get", "[3]", "-o", f"{out}:more")
    assert f"-o {out}:MEMBER" in cli.refusal(3, "get", "[4]", "-o", out)


def test_only_an_npz_file_drops_the_suffix_of_a_members_name(cli, extension):
    out = f"out{extension}"
    cli("get", "[1]", "-o", f"{out}:v.npy")
    cli("get", "[2]", "-o", f"{out}:v")
    assert load(out) == ({"v": [2]} if extension == ".npz" else {"v.npy": [1], "v": [2]})


@pytest.mark.parametrize("name", ["data.zip", "data.npz", "data.npy"])
def test_a_zip_file_of_something_else_is_left_alone(cli, name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("data.csv", "1,2")
    assert "data.csv" in cli.refusal(3, "get", "[1]", "-o", name)
    with zipfile.ZipFile(name) as archive:
        assert archive.read("data.csv") == b"1,2"


def test_a_misnamed_archive_changes_its_format_only_if_no_name_is_lost(cli):
    save("one.npz", w=A)
    Path("one.npz").rename("one.safetensors")
    cli("set", "one.safetensors:w", "0", "5", "-o", "one.safetensors")
    assert cli("get", "one.safetensors:w") == "[5 2 3]"

    save("one.npz", arr_0=A)
    Path("one.npz").rename("one.safetensors")
    cli("get", "[7]", "-o", "one.safetensors")
    assert load("one.safetensors") == {"arr_0": [7]}


@pytest.mark.parametrize(
    "line",
    [
        "get [1]",
        "get F:a 0",
        "select F:a F:mask",
        "compare less F:a 2",
        "set F:a[1:] 0 5",
        "arithmetic multiply other.npz:a F:mask",
        "set other.npz:a 0 5",
        "set @t 0 5",
        "assign @t F:mask 5",
    ],
)
def test_an_unclear_member_is_refused_before_any_work(cli, file, line):
    save("other.npz", a=A)
    cli("put", "t", str(A))
    before = Path(file).read_bytes()
    message = cli.refusal(3, *line.replace("F", file).split(), "-o", file)
    assert '"a", "b", "mask"' in message
    assert f"-o {file}:MEMBER" in message
    assert Path(file).read_bytes() == before
    assert cli("get", "@t") == "[1 2 3]"


def test_a_mistake_in_an_operand_is_reported_as_such(cli, file):
    assert 'no member "c"' in cli.refusal(3, "set", f"{file}:c", "0", "5", "-o", file)


@pytest.mark.parametrize(
    ("output", "code", "cause"),
    [
        ("new.npy:a", 3, "a .npy file has no members"),
        ("new.npz:", 2, "a member's name"),
        ("new.safetensors:__metadata__", 3, "reserves the name"),
        ("new.npz:\udcff", 3, "is not UTF-8"),
        ("new:a", 3, "must end in"),
        ("text.npz:a", 3, "it is not a .npy, .npz or safetensors file"),
        ("cut.npz:a", 3, "truncated"),
        ("text.npz", 3, "delete it first"),
        ("cut.npz", 3, "delete it first"),
        ("cut.safetensors", 3, "delete it first"),
    ],
)
def test_a_bad_output_is_refused_before_any_work(cli, output, code, cause):
    Path("text.npz").write_text("some notes, no archive")
    for name in ("cut.npz", "cut.safetensors"):
        save(name, a=A, b=B)
        os.truncate(name, Path(name).stat().st_size - 1)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    cli("put", "t", "[1]")
    assert cause in cli.refusal(code, "set", "@t", "0", "2", "-o", output)
    assert cli("get", "@t") == "[1]"
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_full_disk_leaves_the_archive_whole(cli, file):
    before = Path(file).read_bytes()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    # Python ignores SIGXFSZ, and the command inherits that.
    words = "full", "1000", "1", "-o", f"{file}:b"
    code, _, errors = cli.run(*words, preexec_fn=limit, restore_signals=False)
    assert code == 3
    assert "File too large" in errors
    assert Path(file).read_bytes() == before
    assert os.listdir() == [file]


def test_commands_that_run_at_once_keep_each_others_members(cli, extension):
    out = f"out{extension}"
    running = [cli.start("full", "100000", str(i), "-o", f"{out}:m{i}") for i in range(8)]
    assert [process.communicate(timeout=120) for process in running] == [("", "")] * 8
    assert load(out) == {f"m{i}": [i] * 100_000 for i in range(8)}


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_npz_keeps_its_order_compression_and_what_is_no_tensor(cli, savez):
    savez("f.npz", z=np.array(["text"]), a=A, o=np.array([{}]), big=np.arange(99, dtype=">i2"))
    with zipfile.ZipFile("f.npz", "a") as archive:
        archive.comment = b"about"
        archive.writestr("notes.txt", "notes")

    def entries():
        with zipfile.ZipFile("f.npz") as archive:
            assert archive.comment == b"about"
            return {
                entry.filename: (entry.compress_type, entry.compress_size, archive.read(entry))
                for entry in archive.infolist()
            }

    before = entries()
    cli("set", "f.npz:a", "0", "5", "-o", "f.npz")
    cli("get", "[6]", "-o", "f.npz:new")
    after = entries()
    assert list(after) == [*before, "new.npy"]
    assert after.pop("a.npy")[0] == after.pop("new.npy")[0] == before.pop("a.npy")[0]
    assert after == before
    with np.load("f.npz") as archive:
        assert (archive["a"].tolist(), archive["new"].tolist()) == ([5, 2, 3], [6])


def test_safetensors_keeps_its_order_metadata_and_other_dtypes(cli):
    header = {
        "__metadata__": {"format": "pt", "é": '"quoted"'},
        "z": {"dtype": "F8_E4M3", "shape": [3], "data_offsets": [4, 7]},
        "a": {"dtype": "I16", "shape": [2], "data_offsets": [0, 4]},
        "none": {"dtype": "U8", "shape": [0], "data_offsets": [4, 4]},
        "nibbles": {"dtype": "F4", "shape": [2], "data_offsets": [7, 8]},
    }
    text = json.dumps(header).encode()
    Path("f.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + b"\1\0\2\0wxyz")
    cli("set", "f.safetensors:a", "0", "5", "-o", "f.safetensors")
    after, data = split_safetensors("f.safetensors")
    assert list(after.items()) == list(header.items())
    assert data == b"\5\0\2\0wxyz"
    with safetensors.safe_open("f.safetensors", "numpy") as file:
        assert file.metadata() == header["__metadata__"]


def test_safetensors_members_stay_aligned(cli):
    save("f.safetensors", a=A, b=[4, 5])
    cli("cast", "f.safetensors:a", "int8", "-o", "f.safetensors")
    header, _ = split_safetensors("f.safetensors")
    assert [(name, entry["data_offsets"]) for name, entry in header.items()] == [
        ("a", [16, 19]),
        ("b", [0, 16]),
    ]
    assert load("f.safetensors") == {"a": A, "b": [4, 5]}


def test_the_mark_of_complex128_follows_its_member(cli):
    for name in "ab":
        cli("get", "[1+2j]", "-o", f"f.safetensors:{name}")
    cli("get", "[3., 4.]", "-o", "f.safetensors:a")
    assert cli("get", "f.safetensors:a") == "[3. 4.]"
    assert cli("get", "f.safetensors:b") == "[1.+2.j]"


@pytest.mark.parametrize("name", ["noext", "model.bin", "2024-01", "my model", "12:30"])
def test_an_archive_needs_no_extension(cli, file, name):
    Path(file).rename(name)
    assert cli("get", f"{name}:a") == "[1 2 3]"
    assert cli("get", f"{name}:a", f"{name}:mask") == "[1 3]"
    assert 'no member "c"' in cli.refusal(3, "get", f"{name}:c")
    cli("set", f"{name}:a", "0", "5", "-o", name)
    cli("get", "[6]", "-o", f"{name}:c d")
    assert cli("get", f"{name}:c d") == "[6]"
    Path(name).rename(file)
    assert load(file) == {"a": [5, 2, 3], "b": B, "mask": MASK, "c d": [6]}


def test_such_an_archive_stands_in_expressions_but_hides_no_slice(cli, file):
    os.link(file, "noext")
    os.link(file, "1")
    assert cli("get", "noext:a[noext:a > 1] * 2") == "[4 6]"
    assert cli("get", "noext:a", "1:3") == "[2 3]"
    assert cli("get", "1:a") == "[1 2 3]"
