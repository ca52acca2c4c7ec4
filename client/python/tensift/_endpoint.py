"""Where a server is, and how to be let in."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import grpc

from tensift._errors import InvalidValueError

File: TypeAlias = str | os.PathLike[str]

_CHANNEL_OPTIONS = (
    # Drops a connection whose other end has died, or has stopped reading. gRPC cannot end a call
    # that is stuck in a write to the socket, even at its deadline.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    # Channels otherwise share a connection, and a new client would inherit an old one's backoff.
    ("grpc.use_local_subchannel_pool", 1),
    # It keeps counts for every call, which nobody reads.
    ("grpc.enable_channelz", 0),
    # gRPC would send even loopback calls to the web proxy in `http_proxy`.
    ("grpc.enable_http_proxy", 0),
    # Calls fail between attempts to connect, and the default pause grows to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A server may come back at a new address, and by default its name is not looked up for 30 s.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
)


@dataclass(frozen=True)
class Tls:
    """TLS settings. The files are PEM, and are read when the client is made.

    Attributes:
        ca: The authorities that may sign the server's certificate. By default, the public ones.
        cert: The client's own certificate chain, for a server that asks for one.
        key: That certificate's unencrypted key.
        server_name: The name to expect in the server's certificate, if not the address's host.
    """

    ca: File | None = None
    cert: File | None = None
    key: File | None = None
    server_name: str | None = None

    def _credentials(self) -> Any:
        if bool(self.cert) != bool(self.key):
            raise InvalidValueError("a client certificate needs both cert and key")
        # gRPC takes files that it cannot use, and then fails each call without saying why.
        check = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.ca:
                check.load_verify_locations(self.ca)
            if self.cert:
                check.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            raise InvalidValueError(f"the files of {self} cannot be used: {error}") from None
        files = self.ca, self.key, self.cert
        return grpc.ssl_channel_credentials(*(Path(f).read_bytes() if f else None for f in files))


@dataclass(frozen=True)
class Endpoint:
    """All that two clients must agree on to share a connection."""

    address: str
    token: str | None = field(repr=False)
    tls: Tls | None
    retries: int

    def __post_init__(self) -> None:
        if not self.address:
            raise InvalidValueError("the server's address is empty; give HOST:PORT or unix:PATH")
        if self.address.startswith(("/", ".")):
            raise InvalidValueError(f"the address is a path; write 'unix:{self.address}'")

    def headers(self) -> tuple[tuple[str, str], ...]:
        token = self.token and self.token.strip()  # One read from a file ends in a newline.
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidValueError("the token must be one line of printable ASCII")
        return (("authorization", f"Bearer {token}"),) if token else ()

    def open(self, api: Any) -> Any:
        """A channel from `api`, which is `grpc` or `grpc.aio`."""
        if self.tls is None:
            return api.insecure_channel(self.address, _CHANNEL_OPTIONS)
        name = self.tls.server_name
        options = (*_CHANNEL_OPTIONS, *([("grpc.ssl_target_name_override", name)] if name else []))
        return api.secure_channel(self.address, self.tls._credentials(), options)
