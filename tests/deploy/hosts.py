"""Stands in for containers: processes, each with a loopback address and a folder for its root."""

import contextlib
import ipaddress
import itertools
import random
import re
import socket
import subprocess
import urllib.error
from pathlib import Path

from tests.e2e.test_monitoring import DIRECT
from tests.server_process import Server

ROOT = Path(__file__).parents[2]
IMAGE_SETTINGS = dict(re.findall(r"(TENSIFT_\w+)=(\S+)", (ROOT / "docker/Dockerfile").read_text()))
# The server's own --drain-delay and --grace-period, and the second that it allows beyond them.
STOP_SECONDS = 5 + 20 + 1

_addresses = itertools.count(random.randrange(1 << 16, 1 << 23))


def new_host():
    return str(ipaddress.IPv4Address("127.0.0.0") + next(_addresses))


def free_ports(count):
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((new_host(), 0))) for _ in range(count)]
        return [bound.getsockname()[1] for bound in sockets]


def seconds(duration):
    """Of a time as Go prints it, such as 5m0s."""
    minutes, _, rest = duration.removesuffix("s").rpartition("m")
    return 60 * int(minutes or 0) + int(rest)


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=120, **options)


def follow_manual(phrase, folder, **options):
    """Runs the block of commands in the manual that holds `phrase`."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if phrase in block)
    return output("bash", "-euc", block, cwd=folder, stderr=subprocess.STDOUT, **options)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def fetch(address, path):
    """The body of an answer of 200, or None."""
    try:
        with DIRECT.open(f"http://{address}{path}", timeout=30) as response:
            return response.read().decode()
    except urllib.error.URLError:
        return None


class Container(Server):
    """A tensiftd with the image's settings and these, its paths under `root`, on `host`.

    `ports` gives the port that stands for each of the image's.
    """

    def __init__(self, settings, root, host, ports):
        def moved(value):
            if value.startswith("0.0.0.0:"):
                return f"{host}:{ports[int(value.rpartition(':')[2])]}"
            return re.sub(r"^(unix:)?/", rf"\1{root}/", value)

        # What the server would choose if it listened beyond loopback.
        settings = {"TENSIFT_DRAIN_DELAY": "5s"} | IMAGE_SETTINGS | settings
        env = {name: moved(value) for name, value in settings.items()}
        self.host, self.admin = host, env["TENSIFT_ADMIN_LISTEN"]
        super().__init__("--listen", env["TENSIFT_LISTEN"], env=env)

    def __exit__(self, *_):
        self.kill()

    def count(self, metric):
        """The sum of the samples whose name and labels match this pattern."""
        samples = re.findall(rf"^{metric}\S* (\S+)$", fetch(self.admin, "/metrics"), re.MULTILINE)
        return sum(map(float, samples))

    def answered(self):
        return self.count(r'tensift_requests_total\S*status="OK"')
