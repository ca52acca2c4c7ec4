"""prometheus.yml and the dashboard, with a real Prometheus."""

import json
import urllib.parse

import pytest
import yaml

import tensift
from tests.deploy.hosts import IMAGE_SETTINGS, ROOT, fetch, free_ports, new_host, running
from tests.e2e.wire import eventually


def on_loopback(config, services, stack):
    """Puts the stack's addresses for the names, which Prometheus would ask the system about."""
    servers, balancer = config["scrape_configs"]
    (discovery,) = servers.pop("dns_sd_configs")
    ours = {f"{name}." for name, service in services.items() if service["image"] == "tensift"}
    assert set(discovery["names"]) == ours
    assert IMAGE_SETTINGS["TENSIFT_ADMIN_LISTEN"] == f"0.0.0.0:{discovery['port']}"
    targets = [replica.admin for replica in stack.replicas]
    servers["static_configs"] = [{"targets": targets, "labels": {"__meta_dns_name": "replica."}}]

    listen = services["haproxy"]["environment"]["METRICS_LISTEN"]
    assert balancer["static_configs"] == [{"targets": [listen.replace("0.0.0.0", "haproxy")]}]
    balancer["static_configs"] = [{"targets": [stack.metrics]}]
    config["global"]["scrape_interval"] = "1s"
    return config


def test_every_query_of_the_dashboard_returns_data(compose, stack, tmp_path):
    client = stack.start_balanced().client()
    for _ in stack.replicas:
        client.count_nonzero([1])
        with pytest.raises(tensift.NotFoundError):
            client.describe("absent")

    config = yaml.safe_load((ROOT / "docker/prometheus.yml").read_text())
    config = on_loopback(config, compose["services"], stack)
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"{new_host()}:{free_ports(1)[0]}"

    def series(query):
        query = query.replace("$instance", ".*").replace("$__rate_interval", "1m")
        answer = fetch(address, f"/api/v1/query?query={urllib.parse.quote(query)}")
        return json.loads(answer)["data"]["result"] if answer else []

    panels = json.loads((ROOT / "docker/grafana/tensift.json").read_text())["panels"]
    with running("prometheus", "--web.listen-address", address, cwd=tmp_path):
        eventually(lambda: len(series('up{service="replica"} == 1')) == 3, seconds=60)
        eventually(lambda: series("haproxy_backend_active_servers == 3"))
        for query in (target["expr"] for panel in panels for target in panel["targets"]):
            eventually(lambda query=query: series(query))
