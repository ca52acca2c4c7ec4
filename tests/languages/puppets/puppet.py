"""Makes calls with the Python client. ../puppet.py says what comes in and goes out."""

import base64
import json
import math
import sys
import threading
import time

import numpy as np

import tensift


def encode(array):
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "data": data}


class Puppet:
    client = None

    def decode(self, value):
        if "data" in value:
            return np.frombuffer(base64.b64decode(value["data"]), value["dtype"]).reshape(
                value["shape"]
            )
        if "resident" in value:
            return self.client.resident(value["resident"])
        return int(value["int"]) if "int" in value else value.get("float", value.get("bool"))

    def connect(self, address, token=None, namespace=None, retries=5, **files):
        if self.client:
            self.client.close()
        tls = tensift.Tls(**files) if files else False
        self.client = tensift.Client(address, token, namespace, tls=tls, retries=retries)
        return {}

    def run(self, text, values, writes=False, if_versions=None, **options):
        result = self.client.eval(text, values, writes=writes, if_versions=if_versions, **options)
        return {
            "results": () if result is None else result if isinstance(result, tuple) else [result]
        }

    def select(self, values, **options):
        return {"results": [self.client.masked_select(**values, **options)]}

    def assign(self, values, **options):
        return {"results": [self.client.masked_assign(**values, **options)]}

    def reshape_like(self, values):
        return {"results": [self.client.reshape_like(**values)]}

    def put(self, name, values, ttl_ms=None, **options):
        ttl = ttl_ms and ttl_ms / 1000
        self.client.put(name, values["x"], ttl=ttl, **options)
        return {}

    def get(self, name, **options):
        reply = self.client.execute(self.client.resident(name), **options)
        return {"results": reply.outputs, "version": reply.residents[name].version}

    def append(self, name, values, if_version=None):
        versions = {} if if_version is None else {name: if_version}
        rows = self.client.execute(append={name: values["rows"]}, if_versions=versions).appended[
            name
        ]
        return {"rows": [rows.start, rows.stop]}

    def list(self, name):
        found = self.client.list(name)
        return {"listed": [[r.name, r.dtype.name, r.shape, r.ttl < math.inf] for r in found]}

    def delete(self, name, **options):
        return {"version": self.client.delete(name, **options).version}

    def watch(self, text, values):
        self.answers = self.client.watch(text, variables=values)
        return self.next()

    def next(self):
        return {"results": next(self.answers).outputs}

    def obey(self, call, values=None, repeat=1, timeout_ms=None, cancel_ms=None, **rest):
        if values is not None:
            rest["values"] = {name: self.decode(value) for name, value in values.items()}
        if timeout_ms:
            rest["timeout"] = timeout_ms / 1000
        if cancel_ms:
            threading.Timer(cancel_ms / 1000, self.client.close).start()
        start = time.perf_counter()
        for _ in range(repeat):
            reply = getattr(self, call)(**rest)
        seconds = time.perf_counter() - start
        return reply | {"seconds": seconds, "results": [*map(encode, reply.get("results", ()))]}


if __name__ == "__main__":
    puppet = Puppet()
    for line in sys.stdin:
        try:
            answer = puppet.obey(**json.loads(line))
        except tensift.Error as error:
            answer = {"reason": error.reason, "message": str(error)}
        print(json.dumps(answer), flush=True)
