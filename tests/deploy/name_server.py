"""Answers as Docker's DNS does for one service: with the address of each of its containers."""

import socket
import socketserver
import struct
import threading

HEADER_BYTES = 12
TYPE_A = 1


class NameServer(socketserver.UDPServer):
    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), None)
        self.address = "{}:{}".format(*self.server_address)
        self.hosts = []
        self._name = bytes([len(service)]) + service.encode() + b"\0"
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        query, _ = request
        end = query.index(0, HEADER_BYTES) + 1
        name, (kind,) = query[HEADER_BYTES:end], struct.unpack_from("!H", query, end)
        hosts = list(self.hosts) if (name, kind) == (self._name, TYPE_A) else []
        reply = query[:2] + struct.pack("!5H", 0x8180, 1, len(hosts), 0, 0)
        reply += query[HEADER_BYTES : end + 4]
        for host in hosts:
            reply += name + struct.pack("!HHIH", TYPE_A, 1, 600, 4) + socket.inet_aton(host)
        self.socket.sendto(reply, client_address)
