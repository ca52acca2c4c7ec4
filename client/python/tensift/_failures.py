"""What a failed gRPC call means: which exception, and whether to try again."""

import random
import re
import time
from typing import Any

import grpc

from tensift._errors import Error, OverloadedError, UnreachableError, error_for

# gRPC's words for a call that it never sent. Any others leave that in doubt.
_UNSENT = re.compile(r"failed to connect to all addresses|errors resolving|DNS resolution failed")

_FIRST_PAUSE, _LONGEST_PAUSE, _POLL_PERIOD = 0.1, 5.0, 0.1


def was_never_sent(failure: Any) -> bool:
    return failure.code() == grpc.StatusCode.UNAVAILABLE and bool(_UNSENT.match(failure.details()))


def was_turned_away(failure: Any) -> bool:
    """Whether an exception is that of a call that was never sent, or that the server refused."""
    if not isinstance(failure, grpc.RpcError):
        return False
    return was_never_sent(failure) or "tensift-reason" in _trailers(failure)


def _trailers(failure: Any) -> dict[str, str]:
    return dict(tuple(failure.trailing_metadata() or ()))


def _connection_broke(failure: Any) -> bool:
    # gRPC says UNKNOWN of a stream that ends with no status, as when a proxy loses its server.
    if failure.code() == grpc.StatusCode.UNKNOWN:
        return bool(failure.details().startswith("Stream removed"))
    return bool(failure.code() == grpc.StatusCode.UNAVAILABLE)


def explain(failure: Any, address: str, writes: bool, closed: bool) -> Error:
    """`closed` is whether the client is, which is the one way for its side to cause CANCELLED."""
    code, details = failure.code(), failure.details()
    trailers = _trailers(failure)
    if "tensift-reason" in trailers:
        error = error_for(trailers["tensift-reason"], details)
        hint = trailers.get("grpc-retry-pushback-ms", "")
        if isinstance(error, OverloadedError) and hint.isdecimal():
            error.retry_after = int(hint) / 1000
        return error
    if was_never_sent(failure):
        if re.search("Connection refused|No such file", details):
            advice = "start one with `tensiftd` or `./dev serve`"
        else:
            advice = "check the address, and that both ends agree about TLS"
        return UnreachableError(f"no tensift server answers at {address}; {advice} ({details})")

    # gRPC has the same code for one kind of reset, after which a write may have landed.
    if code == grpc.StatusCode.RESOURCE_EXHAUSTED and (not writes or "larger than max" in details):
        return error_for("LIMIT_EXCEEDED", details)

    if _connection_broke(failure):
        error = UnreachableError(f"the connection to {address} broke ({details})")
    elif code == grpc.StatusCode.CANCELLED and not closed:
        error = UnreachableError(
            f"the server at {address} dropped the call, because it is stopping or the reply was"
            " read too slowly"
        )
    else:
        error = error_for(code.name, f"{address}: {details}")
    if writes and code != grpc.StatusCode.UNIMPLEMENTED:
        error = type(error)(f"{error}; the write may or may not have landed")
        error.reason = "OUTCOME_UNKNOWN"
    return error


class Backoff:
    """The pauses between the attempts of one call."""

    def __init__(self, retries: float) -> None:
        self._retries, self._retries_done, self._poll_until = retries, 0, 0.0

    def pause_after(self, error: Error, unsent: bool, server_was_reached: bool) -> float | None:
        """Seconds to wait, or None if the call must not be repeated.

        A server that was never reached is taken to be absent, so that a wrong address fails at
        once. An attempt that is `unsent` for lack of a connection costs the server nothing, so it
        is made again and again through its pause, and those attempts count as one retry.
        """
        if isinstance(error, OverloadedError):
            hint, growth = error.retry_after, 2.0
        elif (
            isinstance(error, UnreachableError) and server_was_reached and not error.outcome_unknown
        ):
            # A restart takes seconds, so five pauses for a lost server add up to 4.5 s at least.
            hint, growth = 0.0, 3.0
        else:
            return None
        if unsent and time.monotonic() < self._poll_until:
            return _POLL_PERIOD
        if self._retries_done >= self._retries:
            return None

        longest = min(_FIRST_PAUSE * growth ** min(self._retries_done, 10), _LONGEST_PAUSE)
        pause = random.uniform(longest / 2, longest)
        self._retries_done += 1
        if not unsent:
            return hint + pause
        self._poll_until = time.monotonic() + pause
        return min(pause, _POLL_PERIOD)
