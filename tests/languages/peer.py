"""An HTTP/2 peer on loopback that takes a request and then fails it, as a proxy may."""

import contextlib
import socketserver
import struct
import threading

DATA, RST_STREAM, SETTINGS = 0, 3, 4
PREFACE_BYTES, HEAD_BYTES = 24, 9
REFUSED_STREAM, ENHANCE_YOUR_CALM = 7, 11
HEALTH_CHECK = bytes(5)  # An empty message.


def frame(kind, flags=0, stream=0, payload=b""):
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


class FailingPeer(socketserver.ThreadingTCPServer):
    """At a call's first data it resets the stream with `code`, or for None cuts the connection.

    It ignores the health check that goes with an upload.
    """

    daemon_threads = True

    def __init__(self, code):
        super().__init__(("127.0.0.1", 0), None)
        self._code, self.calls = code, set()
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def finish_request(self, caller, address):
        with caller.makefile("rb") as incoming, contextlib.suppress(OSError):
            incoming.read(PREFACE_BYTES)
            caller.sendall(frame(SETTINGS))
            while len(head := incoming.read(HEAD_BYTES)) == HEAD_BYTES:
                payload = incoming.read(int.from_bytes(head[:3]))
                kind, flags, stream = struct.unpack(">BBI", head[3:])
                if kind == SETTINGS and not flags:
                    caller.sendall(frame(SETTINGS, flags=1))
                is_request = kind == DATA and payload not in (HEALTH_CHECK, b"")
                if is_request and (address, stream) not in self.calls:
                    self.calls.add((address, stream))
                    if self._code is None:
                        return
                    caller.sendall(frame(RST_STREAM, 0, stream, self._code.to_bytes(4)))

    def close(self):
        self.shutdown()
        self.server_close()
