"""The manifests, applied as the manual says to a real API server with its controllers."""

import base64
import contextlib
import json
import tempfile
from pathlib import Path

import pytest

import tensift
from tests.deploy.control_plane import ControlPlane
from tests.deploy.hosts import (
    ROOT,
    STOP_SECONDS,
    Container,
    fetch,
    follow_manual,
    free_ports,
    output,
)
from tests.e2e.wire import eventually
from tests.server_process import PROGRAMS

FOLDERS = ["base", "overlays/residents", "overlays/gpu", "overlays/sidecar"]
SERVED = {"replica": 2, "residents": 2, "residents-gpu": 1}
PODS = SERVED | {"sidecar": 1}


@pytest.fixture(scope="module")
def cluster(checkout, tmp_path_factory):
    follow_manual("openssl req", checkout)
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as plane:
        follow_manual("kubectl apply", checkout, env=plane.start().env)
        # A pod that broke the namespace's policy would not be made.
        eventually(lambda: len(plane.get("pods")) == sum(PODS.values()), seconds=120)
        yield plane


def component(item):
    return item["metadata"]["labels"]["app.kubernetes.io/component"]


def first_pod(cluster, wanted):
    return next(pod["spec"] for pod in cluster.get("pods") if component(pod) == wanted)


@contextlib.contextmanager
def run_pod(cluster, pod, root):
    """Does the kubelet's part. Yields the server, and its ports by their names."""
    (container,) = pod.get("initContainers", pod["containers"])
    stored = {secret["metadata"]["name"]: secret["data"] for secret in cluster.get("secrets")}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        folder = Path(f"{root}{mount['mountPath']}")
        folder.mkdir(parents=True, exist_ok=True)
        if secret := volumes[mount["name"]].get("secret"):
            for name, data in stored[secret["secretName"]].items():
                (folder / name).write_bytes(base64.b64decode(data))
        else:
            (folder / "lost+found").mkdir(mode=0o700, exist_ok=True)

    numbers = {port["name"]: port["containerPort"] for port in container["ports"]}
    ports = dict(zip(numbers.values(), free_ports(len(numbers)), strict=True))
    settings = {entry["name"]: entry.get("value", "") for entry in container["env"]}
    with Container(settings | {"TENSIFT_DEVICE": "cpu"}, root, "127.0.0.1", ports) as server:
        yield server, {name: f"127.0.0.1:{ports[number]}" for name, number in numbers.items()}


def connect(address, checkout, with_token=True):
    secrets = checkout / "docker/secrets"
    tls = tensift.Tls(ca=secrets / "tls.crt", server_name="tensift.tensift.svc")
    return tensift.Client(
        address, (secrets / "tokens").read_text() if with_token else None, tls=tls
    )


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_folder_is_accepted_with_no_warning(cluster, folder):
    strictly = ["--validate=strict", "--dry-run=server", "--warnings-as-errors"]
    assert cluster.kubectl("apply", *strictly, "-k", ROOT / "docker/kubernetes" / folder)


def test_each_selector_picks_only_its_own_pods(cluster):
    pods = cluster.get("pods")
    for item in cluster.get("services,poddisruptionbudgets,deployments,statefulsets"):
        selector = item["spec"]["selector"]
        labels = selector.get("matchLabels", selector).items()
        picked = [component(pod) for pod in pods if labels <= pod["metadata"]["labels"].items()]
        assert picked == [component(item)] * PODS[component(item)]


def test_only_the_replicas_are_autoscaled(cluster):
    assert [component(item) for item in cluster.get("horizontalpodautoscalers")] == ["replica"]


def test_each_holder_has_its_own_volume_and_the_name_in_the_manual(cluster):
    headless = {
        service["metadata"]["name"]
        for service in cluster.get("services")
        if service["spec"]["clusterIP"] == "None"
    }
    holders = [pod["spec"] for pod in cluster.get("pods") if "residents" in component(pod)]
    assert {pod["subdomain"] for pod in holders} == headless
    assert len(cluster.get("persistentvolumeclaims")) == len(holders)
    manual = (ROOT / "docs/deployment.md").read_text()
    for name in headless:
        assert f"`{name}-0.{name}.tensift.svc`" in manual


def test_the_gpu_pod_asks_for_a_card_and_insists_on_it(cluster):
    (container,) = first_pod(cluster, "residents-gpu")["containers"]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert {"name": "TENSIFT_DEVICE", "value": "cuda"} in container["env"]


@pytest.mark.parametrize("name", SERVED)
def test_a_pod_answers_its_probes_and_its_service_under_tls(cluster, checkout, tmp_path, name):
    pod = first_pod(cluster, name)
    assert pod["enableServiceLinks"] is False
    assert pod["terminationGracePeriodSeconds"] > STOP_SECONDS
    (service,) = (item for item in cluster.get("services") if component(item) == name)
    with run_pod(cluster, pod, tmp_path) as (_, addresses):
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            probe = pod["containers"][0][kind]["httpGet"]
            assert probe["scheme"] == "HTTP"
            assert fetch(addresses[probe["port"]], probe["path"])
        address = addresses[service["spec"]["ports"][0]["targetPort"]]
        with connect(address, checkout) as client:
            assert client.count_nonzero([1, 0, 2]) == 2
        with (
            connect(address, checkout, with_token=False) as stranger,
            pytest.raises(tensift.AccessError),
        ):
            stranger.count_nonzero([1])


def test_a_replica_takes_no_resident_tensor_and_writes_nothing(cluster, checkout, tmp_path):
    with (
        run_pod(cluster, first_pod(cluster, "replica"), tmp_path) as (server, _),
        connect(server.address, checkout) as client,
        pytest.raises(tensift.Error) as refusal,
    ):
        client.put("x", [1, 2])
    assert refusal.value.reason == "STORE_FULL"
    assert not (tmp_path / "data").exists()


def test_a_saved_tensor_outlives_its_pod(cluster, checkout, tmp_path):
    pod = first_pod(cluster, "residents")
    with run_pod(cluster, pod, tmp_path) as (server, _), connect(server.address, checkout) as old:
        old.put("x", [1, 2]).save()
        old["x"][0] = 3
        assert server.stop() == 0
    with run_pod(cluster, pod, tmp_path) as (server, _), connect(server.address, checkout) as new:
        assert new["x"].numpy().tolist() == [3, 2]


def test_a_sidecar_shares_memory_with_its_program_and_serves_nobody_else(cluster):
    pod = first_pod(cluster, "sidecar")
    (sidecar,), (program,) = pod["initContainers"], pod["containers"]
    assert sidecar["restartPolicy"] == "Always"
    assert program["volumeMounts"][0] in sidecar["volumeMounts"]
    assert "sidecar" not in map(component, cluster.get("services"))
    with tempfile.TemporaryDirectory() as root, run_pod(cluster, pod, root) as (server, addresses):
        assert list(addresses) == ["admin"]
        assert fetch(addresses["admin"], sidecar["startupProbe"]["httpGet"]["path"])
        env = {one["name"]: one["value"].replace(":/", f":{root}/") for one in program["env"]}
        name, *words = ["2s" if word == "1h" else word for word in program["command"]]
        report = json.loads(output(PROGRAMS / name, *words, "--format", "json", env=env))
        assert report["requests"] > 0
        assert '"method":"ExecuteStream"' in server.log()
