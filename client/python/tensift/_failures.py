"""What a failed gRPC call means: which exception, and whether to try again."""

import random
import re
from typing import Any

import grpc

from tensift._errors import Error, OverloadedError, UnreachableError, error_for

# gRPC's words for a call that it never sent. Any others leave that in doubt.
_UNSENT = re.compile(r"failed to connect to all addresses|errors resolving|DNS resolution failed")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


def was_never_sent(failure: Any) -> bool:
    return failure.code() == grpc.StatusCode.UNAVAILABLE and bool(_UNSENT.match(failure.details()))


def explain(failure: Any, address: str, writes: bool) -> Error:
    code, details = failure.code(), failure.details()
    trailers = dict(tuple(failure.trailing_metadata() or ()))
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

    if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return error_for("LIMIT_EXCEEDED", details)

    if code == grpc.StatusCode.UNAVAILABLE:
        error = UnreachableError(f"the connection to {address} broke ({details})")
    else:
        error = error_for(code.name, f"{address}: {details}")
    if writes and code != grpc.StatusCode.UNIMPLEMENTED:
        error = type(error)(f"{error}; the write may or may not have landed")
        error.reason = "OUTCOME_UNKNOWN"
    return error


def pause_before_retry(error: Error, retries_done: int, server_was_reached: bool) -> float | None:
    """Seconds to wait, or None if the call must not be repeated.

    A server that was never reached is taken to be absent, so that a wrong address fails at once.
    """
    longest = min(_FIRST_PAUSE * 2.0 ** min(retries_done, 10), _LONGEST_PAUSE)
    backoff = random.uniform(longest / 2, longest)
    if isinstance(error, OverloadedError):
        return error.retry_after + backoff
    if isinstance(error, UnreachableError) and server_was_reached and not error.outcome_unknown:
        return backoff
    return None
