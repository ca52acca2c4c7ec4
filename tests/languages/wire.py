"""A TCP relay on loopback that breaks a connection in the middle of a request."""

import contextlib
import select
import socket
import socketserver
import threading


class Wire(socketserver.ThreadingTCPServer):
    """It cuts each connection on which the caller sends the bytes `cut_at`."""

    daemon_threads = True

    def __init__(self, upstream, cut_at):
        super().__init__(("127.0.0.1", 0), None)
        host, _, port = upstream.rpartition(":")
        self._upstream, self._cut_at, self.cuts = (host, int(port)), cut_at, 0
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def finish_request(self, caller, _):
        with socket.create_connection(self._upstream) as server, contextlib.suppress(OSError):
            while ready := select.select([caller, server], [], [], 60)[0]:
                data = ready[0].recv(1 << 20)
                is_cut = ready[0] is caller and self._cut_at in data
                self.cuts += is_cut
                if is_cut or not data:
                    return
                (server if ready[0] is caller else caller).sendall(data)

    def close(self):
        self.shutdown()
        self.server_close()
