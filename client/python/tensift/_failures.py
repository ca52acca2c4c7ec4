"""What a failed gRPC call means: which exception, and whether to try again."""

import random
import re
from typing import Any

import grpc

from tensift._errors import Error, OverloadedError, UnreachableError, error_for

# gRPC's words for a call that it never sent. Any others leave that in doubt.
_UNSENT = re.compile(r"failed to connect to all addresses|errors resolving|DNS resolution failed")
# gRPC's own refusals, which come before the server sees the request.
_REFUSED = (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.UNIMPLEMENTED)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


def explain(failure: Any, address: str, writes: bool) -> Error:
    code, details = failure.code(), failure.details()
    trailers = dict(tuple(failure.trailing_metadata() or ()))
    if "tensift-reason" in trailers:
        error = error_for(trailers["tensift-reason"], details)
        hint = trailers.get("grpc-retry-pushback-ms", "")
        if isinstance(error, OverloadedError) and hint.isdecimal():
            error.retry_after = int(hint) / 1000
        return error
    unavailable = code == grpc.StatusCode.UNAVAILABLE
    if unavailable and _UNSENT.match(details):
        if re.search("Connection refused|No such file", details):
            advice = "start one with `tensiftd` or `./dev serve`"
        else:
            advice = "check the address, and that both ends agree about TLS"
        return UnreachableError(f"no tensift server answers at {address}; {advice} ({details})")

    in_doubt = writes and code not in _REFUSED
    what = (
        f"the connection to {address} broke ({details})" if unavailable else f"{address}: {details}"
    )
    error = error_for(
        UnreachableError.reason if unavailable else code.name,
        f"{what}; the write may or may not have landed" if in_doubt else what,
    )
    error.outcome_unknown = in_doubt
    return error


def pause_before_retry(error: Error, retries_done: int, server_has_answered: bool) -> float | None:
    """Seconds to wait, or None if the call must not be repeated.

    A server that has never answered is taken to be absent, so that a wrong address fails at once.
    """
    backoff = min(_FIRST_PAUSE * 2.0 ** min(retries_done, 10), _LONGEST_PAUSE) * random.uniform(
        0.5, 1
    )
    if isinstance(error, OverloadedError):
        return error.retry_after + backoff
    if isinstance(error, UnreachableError) and server_has_answered and not error.outcome_unknown:
        return backoff
    return None
