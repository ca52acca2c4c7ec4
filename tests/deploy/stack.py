"""Runs the services of compose.yaml on loopback, with the settings and files that it gives them."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

import tensift
from tests.deploy.hosts import Container, fetch, free_ports, new_host, running
from tests.deploy.name_server import NameServer
from tests.e2e.wire import eventually


class Stack(contextlib.ExitStack):
    def __init__(self, compose, folder):
        super().__init__()
        self._services, self._folder = compose["services"], folder
        self._secrets = {name: Path(secret["file"]) for name, secret in compose["secrets"].items()}
        self._ports = dict(zip((50051, 9090, 8405), free_ports(3), strict=True))
        self.token = self._secrets["tokens"].read_text().strip()

    def start(self, name, host=None, **settings):
        """Starts a container of a service whose image is ours."""
        service = self._services[name]
        root = Path(tempfile.mkdtemp(dir=self._folder))
        (root / "run/secrets").mkdir(parents=True)
        for secret in service["secrets"]:
            Path(f"{root}{secret['target']}").symlink_to(self._secrets[secret["source"]])
        for mount in service.get("volumes", []):
            (self._folder / mount["source"]).mkdir(exist_ok=True)
            Path(f"{root}{mount['target']}").symlink_to(self._folder / mount["source"])
        settings = service["environment"] | settings
        return self.enter_context(Container(settings, root, host or new_host(), self._ports))

    def start_balanced(self, **settings):
        """Starts the replicas and HAProxy, and waits until it has found them."""
        service = self._services["haproxy"]
        given = service["environment"]
        name, replica_port = given["REPLICAS"].split(":")
        self.dns = self.enter_context(NameServer(name))
        self.replicas = [self.start(name, **settings) for _ in range(self._services[name]["scale"])]
        self.dns.hosts += [replica.host for replica in self.replicas]

        host = new_host()
        self.address, self.metrics = (
            f"{host}:{self._ports[int(given[listen].removeprefix('0.0.0.0:'))]}"
            for listen in ("LISTEN", "METRICS_LISTEN")
        )
        env = {
            "LISTEN": self.address,
            "METRICS_LISTEN": self.metrics,
            "NAME_SERVER": self.dns.address,
            "REPLICAS": f"{name}:{self._ports[int(replica_port)]}",
            "ADMIN_PORT": str(self._ports[int(given["ADMIN_PORT"])]),
        }
        assert env.keys() == given.keys()
        (config,) = service["volumes"]
        command = ["haproxy", "-db", "-f", config["source"]]
        self.haproxy = self.enter_context(running(*command, env=os.environ | env))
        eventually(lambda: self.replicas_in("UP") == len(self.replicas))
        return self

    def replicas_in(self, state):
        """How many replicas HAProxy takes to be UP, or DOWN."""
        metrics = fetch(self.metrics, "/metrics?scope=server") or ""
        return len(re.findall(rf'^haproxy_server_status\S*state="{state}"}} 1$', metrics, re.M))

    def client(self, address=None):
        """One that never repeats a call, so that it hides no failure."""
        client = tensift.Client(address or self.address, self.token, timeout=60, retries=0)
        return self.enter_context(client)
