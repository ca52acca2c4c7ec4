"""Drives a client of any language through a small program of that language, its *puppet*.

A puppet reads one order from each line, as JSON, and answers on one line.

- An order has `call` and that call's options. `values` are its operands or a text's variables:
  {"dtype", "shape", "data"} with the bytes in base64, {"int": "7"}, {"float"}, {"bool"} or
  {"resident"}. With `repeat` the call is made so many times.
- An answer has `reason` and `message`. Or it has `results` and `seconds`, and `version`, `rows` or
  `listed` where the call gives those.
"""

import base64
import json
import select
import subprocess

import numpy as np

import tensift  # noqa: F401  (It teaches NumPy the names of the short floats.)


class RefusalError(Exception):
    def __init__(self, reason, message):
        super().__init__(f"{reason}: {message}")
        self.reason, self.message = reason, message


def encode(value):
    """A str that starts with @ is a resident tensor."""
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode()
        return {"dtype": value.dtype.name, "shape": value.shape, "data": data}
    if isinstance(value, str):
        return {"resident": value.removeprefix("@")}
    return {type(value).__name__: str(value) if type(value) is int else value}


def decode(tensor):
    return np.frombuffer(base64.b64decode(tensor["data"]), tensor["dtype"]).reshape(tensor["shape"])


class Puppet:
    def __init__(self, command, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, env=env, **pipes)

    def __call__(self, call, **order):
        self.send(call, **order)
        return self.answer()

    def send(self, call, values=None, **order):
        if values is not None:
            order["values"] = {name: encode(value) for name, value in values.items()}
        self._process.stdin.write(json.dumps({"call": call, **order}, default=str).encode() + b"\n")
        self._process.stdin.flush()

    def has_answered(self, seconds):
        return bool(select.select([self._process.stdout], [], [], seconds)[0])

    def answer(self):
        assert self.has_answered(120), "the puppet is stuck"
        answer = json.loads(self._process.stdout.readline())
        if "reason" in answer:
            raise RefusalError(answer["reason"], answer["message"])
        return answer | {"results": [decode(tensor) for tensor in answer["results"]]}

    def close(self):
        with self._process:
            self._process.kill()
