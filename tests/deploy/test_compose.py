"""compose.yaml, and the servers that its settings start."""

import stat
from pathlib import Path

import numpy as np
import pytest

import tensift
from tests.deploy.hosts import STOP_SECONDS, fetch, seconds

X = np.arange(6.0)


def test_every_service_is_confined(compose):
    assert set(compose["services"]) == {"replica", "haproxy", "residents", "gpu", "prometheus"}
    for service in compose["services"].values():
        assert service["read_only"]
        assert service["cap_drop"] == ["ALL"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}


def test_the_files_that_it_names_exist(compose):
    services = compose["services"]
    build = services["replica"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()
    for service in services.values():
        for mount in service.get("volumes", []):
            assert mount["type"] == "volume" or Path(mount["source"]).is_file()


def test_containers_can_read_the_tokens_and_other_users_cannot(compose):
    tokens = Path(compose["secrets"]["tokens"]["file"])
    assert tokens.stat().st_mode & stat.S_IROTH
    assert stat.S_IMODE(tokens.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize("name", ["replica", "residents", "gpu"])
def test_a_server_has_time_to_stop_and_wants_a_token(compose, stack, name):
    assert seconds(compose["services"][name]["stop_grace_period"]) > STOP_SECONDS
    server = stack.start(name, TENSIFT_DEVICE="cpu")
    assert fetch(server.admin, "/readyz")
    assert stack.client(server.address).masked_select(X, X > 3).tolist() == [4, 5]
    with tensift.Client(server.address) as stranger, pytest.raises(tensift.AccessError):
        stranger.masked_select(X, X > 3)


def test_a_replica_takes_no_resident_tensor(stack):
    with pytest.raises(tensift.Error) as refusal:
        stack.client(stack.start("replica").address).put("x", X)
    assert refusal.value.reason == "STORE_FULL"


def test_replicas_serve_imported_tensors_as_the_manual_says(stack, tmp_path):
    (tmp_path / "files").mkdir()
    np.save(tmp_path / "files/x.npy", X)
    stack.start_balanced(TENSIFT_IMPORT_DIR="/../files", TENSIFT_STORE_LIMIT="")
    x = stack.client()["x"]
    for _ in range(30):
        assert x[x > 3].numpy().tolist() == [4, 5]
    assert all(replica.answered() for replica in stack.replicas)


def test_each_holder_keeps_its_saved_tensors_on_its_own_volume(stack):
    first = stack.start("residents")
    stack.client(first.address).put("x", X).save()
    assert "x" not in stack.client(stack.start("gpu", TENSIFT_DEVICE="cpu").address)
    assert first.stop() == 0
    assert stack.client(stack.start("residents").address)["x"].numpy().tolist() == X.tolist()
