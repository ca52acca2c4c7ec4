"""Where a server keeps its tensors when nobody says."""

import os
import socket
import subprocess

import pytest

import tensift
from tests.server_process import PROGRAMS, fails_to_start


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


@pytest.fixture
def serve(start_server, tmp_path, address):
    def start(*flags, listen=address, **variables):
        env = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")} | variables
        server = start_server("--listen", listen, *flags, env=env, own_folder=False)
        server.client = tensift.Client(server.address, retries=0)
        return server

    return start


def info(server):
    command = [PROGRAMS / "tensift", "info", "--server", server.address]
    return subprocess.check_output(command, text=True, timeout=60)


def test_it_is_private_named_for_the_port_and_made_at_the_first_write(serve, tmp_path, address):
    folder = tmp_path / "state" / "tensift" / f"port-{address.split(':')[1]}"
    server = serve()
    assert f"keeping tensors in {folder}" in server.log().splitlines()[0]
    assert str(folder) in info(server)
    assert server.client.info().data_dir == str(folder)
    assert (server.client.put("scratch", [1], transient=True) + 1).numpy().tolist() == [2]
    del server.client["scratch"]
    assert server.stop() == 0
    assert not list(tmp_path.iterdir())

    server = serve()
    server.client.put("t", [1, 2])
    assert folder.stat().st_mode & 0o777 == 0o700
    server.kill()
    assert serve().client["t"].numpy().tolist() == [1, 2]


def test_each_socket_has_its_own_however_its_path_is_spelled(serve, tmp_path):
    (tmp_path / "d").mkdir()
    server = serve(listen=f"unix:{tmp_path}/s")
    server.client.put("t", [1])
    server.stop()
    assert list(serve(listen=f"unix:{tmp_path}/d/s").client) == []
    assert list(serve(listen=f"unix://{tmp_path}/d/../s").client) == ["t"]


@pytest.mark.parametrize("state_home", ["", "relative"])
def test_it_is_under_the_home_without_a_state_folder(serve, tmp_path, state_home):
    server = serve(XDG_STATE_HOME=state_home, HOME=str(tmp_path))
    assert server.client.info().data_dir.startswith(f"{tmp_path}/.local/state/tensift/port-")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--in-memory"], {}),
        (["--in-memory"], {"TENSIFT_DATA_DIR": "/proc/none"}),
        ([], {"TENSIFT_IN_MEMORY": "1"}),
        ([], {"TENSIFT_DATA_DIR": ""}),
        ([], {"listen": "127.0.0.1:0"}),
    ],
)
def test_a_server_in_memory_says_so_and_touches_no_disk(serve, tmp_path, flags, options):
    server = serve(*flags, **options)
    assert "in memory only" in server.log().splitlines()[0]
    assert "in memory only" in info(server)
    assert server.client.info().data_dir is None
    assert server.client.put("t", [1]).describe().saved_version is None
    with pytest.raises(tensift.StorageError, match="--data-dir"):
        server.client.save("t")
    assert not list(tmp_path.iterdir())


def test_a_flag_stands_before_a_variable_and_two_flags_conflict(serve, tmp_path):
    server = serve("--data-dir", tmp_path, TENSIFT_IN_MEMORY="1")
    assert server.client.info().data_dir == str(tmp_path)
    assert "excludes" in fails_to_start("--in-memory", "--data-dir", tmp_path)


def test_a_folder_that_cannot_be_made_refuses_only_durable_writes(serve, tmp_path):
    (tmp_path / "state").write_text("a file")
    client = serve().client
    with pytest.raises(tensift.StorageError, match=r"Not a directory.*--in-memory"):
        client.put("t", [1])
    client.put("scratch", [1], transient=True)
    (tmp_path / "state").unlink()
    client.put("t", [1])
    assert list(client) == ["scratch", "t"]


def test_a_server_does_not_write_over_what_another_has_stored_since_it_started(serve, address):
    idle = serve()
    other = serve(listen=address.replace("127.0.0.1", "127.0.0.2"))
    other.client.put("t", [1])
    other.stop()
    with pytest.raises(tensift.StorageError, match="another server has stored tensors"):
        idle.client.put("t", [2], if_absent=True)
