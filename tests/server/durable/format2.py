"""Made the folder format2: `python -m tests.server.durable.format2 FOLDER`.

A released format never changes, so a later release leaves that folder as it is.
"""

import sys

import numpy as np

import tensift
from tests.server_process import Server

server = Server("--data-dir", sys.argv[1])
with tensift.Client(server.address) as client:
    client.put("mask", [True, False, True], ttl=99 * 365 * 24 * 3600)
    client.put("deleted", [1]).save()
    del client["deleted"]

    saved = client.put("saved", np.arange(9, dtype=np.int16).reshape(3, 3))
    saved.save()
    saved[:, 1] = 9
    saved[saved[:, 2] < 8, 2] = 0
    saved[[0, 2], 0] = -1
    saved[saved == 8] -= 1

    large = client.put("large", np.zeros(140_000, np.uint8))
    large[1:] += 1
server.kill()
