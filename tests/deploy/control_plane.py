"""A Kubernetes control plane on loopback, with its own credentials and no nodes."""

import contextlib
import json
import os
import secrets
import subprocess

from tests.certificates import issue
from tests.deploy.hosts import free_ports, output, running
from tests.e2e.wire import eventually

CONTROLLERS = "deployment,replicaset,statefulset,serviceaccount,horizontalpodautoscaling"


class ControlPlane(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._kubeconfig = folder / "kubeconfig"
        self.env = os.environ | {"KUBECONFIG": str(self._kubeconfig), "HOME": str(folder)}

    def start(self):
        etcd_port, peer_port, port = free_ports(3)
        etcd, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
        self._run(
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        authority, _ = issue(self._folder, "authority")
        cert, key = issue(self._folder, "apiserver", "authority")
        token = secrets.token_hex()
        (self._folder / "users.csv").write_text(f"{token},tester,1,system:masters\n")
        self._run(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={cert}",
            f"--tls-private-key-file={key}",
            "--token-auth-file=users.csv",
            "--anonymous-auth=false",
            "--service-account-issuer=tests",
            f"--service-account-key-file={cert}",
            f"--service-account-signing-key-file={key}",
        )
        server = [f"--server=https://127.0.0.1:{port}", f"--certificate-authority={authority}"]
        self.kubectl("config", "set-cluster", "tests", *server)
        self.kubectl("config", "set-credentials", "tests", f"--token={token}")
        self.kubectl("config", "set-context", "tests", "--cluster=tests", "--user=tests")
        self.kubectl("config", "use-context", "tests")
        eventually(self._is_ready, seconds=120)
        self._run(
            "kube-controller-manager",
            f"--kubeconfig={self._kubeconfig}",
            f"--controllers={CONTROLLERS}",
            "--horizontal-pod-autoscaler-sync-period=1s",
            "--leader-elect=false",
            "--secure-port=0",
        )
        return self

    def kubectl(self, *arguments, **options):
        return output("kubectl", "--namespace=tensift", *arguments, env=self.env, **options)

    def get(self, kinds):
        return json.loads(self.kubectl("get", kinds, "--output=json"))["items"]

    def _is_ready(self):
        command = ["kubectl", "get", "--raw=/readyz"]
        return subprocess.run(command, env=self.env, capture_output=True).returncode == 0

    def _run(self, program, *flags):
        log = self.enter_context((self._folder / f"{program}.log").open("w"))
        self.enter_context(running(program, *flags, cwd=self._folder, env=self.env, stderr=log))
