"""What someone who has only a package does with it."""

import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
TOOLCHAIN = ROOT / ".env/toolchain"
VERSION = (ROOT / "version.txt").read_text().strip()


def run(*command, **options):
    """What a command that must succeed prints."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(*command, **options):
    """What a command that must fail prints, on one line."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode != 0, done.stdout
    return " ".join((done.stdout + done.stderr).split())


def loaded_by(binary):
    """The libraries that the loader finds for a binary, but the C library's."""
    found = re.findall(r"(\S+) => (.+?)(?: \(0x\w+\))?$", run("ldd", binary, env={}), re.MULTILINE)
    glibc = re.compile(r"lib(c|m|dl|rt|pthread|resolv)\.so")
    return [Path(path).resolve() for name, path in found if not glibc.match(name)]


class Job:
    """Select, assign and reshape_like, on files in a folder that are too large for one message."""

    COMMANDS = (
        ("select", "x.npz", "mask.npy", "-o", "selected.npy"),
        ("assign", "x.npz", "mask.npy", "-1", "-o", "assigned.npy"),
        ("reshape-like", "x.npz", "like.npy", "-o", "reshaped.npy"),
    )

    def __init__(self, folder):
        self.folder = folder
        self.x = np.random.default_rng(0).random((1024, 1536), np.float32)
        self.mask = self.x > 0.25
        folder.mkdir()
        np.savez(folder / "x.npz", x=self.x)
        np.save(folder / "mask.npy", self.mask)
        np.save(folder / "like.npy", np.zeros((2, 512, 1536), bool))

    def check(self):
        for name, expected in {
            "selected": self.x[self.mask],
            "assigned": np.where(self.mask, -1, self.x),
            "reshaped": self.x.reshape(2, 512, 1536),
        }.items():
            actual = np.load(self.folder / f"{name}.npy")
            np.testing.assert_array_equal(actual, expected, strict=True)
