"""The exceptions. Each is an `Error`, and also the built-in that a NumPy user would catch."""

import numpy as np


class Error(Exception):
    """A refused or failed call.

    Attributes:
        reason: The server's reason, such as "SHAPE_MISMATCH", or else the gRPC status code's name.
            A reason that is newer than this package comes as a plain `Error`.
    """

    __module__ = "tensift"
    reason = "INTERNAL"

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "tensift"  # Tracebacks then show the name to catch.

    @property
    def outcome_unknown(self) -> bool:
        """Whether the call was a write that may have landed. Any other failure changed nothing."""
        return self.reason == "OUTCOME_UNKNOWN"


class InvalidValueError(Error, ValueError):
    """Shapes that do not fit, a bad name or value, or a request past the server's limits."""

    reason = "INVALID_VALUE"


class DtypeError(Error, TypeError):
    """An operand or argument of a type that the operation does not take."""

    reason = "WRONG_DTYPE"


class InvalidIndexError(Error, IndexError):
    """An index that is out of range, malformed, or of the wrong length."""

    reason = "INVALID_INDEX"


class AxisError(Error, np.exceptions.AxisError):
    """An axis that the tensor lacks. Like NumPy's, it is a ValueError and an IndexError."""

    reason = "INVALID_AXIS"
    # NumPy keeps these and the message in slots, which Dask's way of pickling leaves behind.
    axis = ndim = None
    __str__ = Exception.__str__

    def __init__(self, message: str) -> None:
        np.exceptions.AxisError.__init__(self, message)


class ScalarOverflowError(Error, OverflowError):
    """A Python number that does not fit the dtype."""

    reason = "SCALAR_OVERFLOW"


class NotFoundError(Error, KeyError):
    """No resident tensor has the name, or no request the id."""

    reason = "NOT_FOUND"
    __str__ = Exception.__str__  # KeyError's would quote the sentence.


class LostValueError(Error, RuntimeError):
    """An expression's value from before a write was not kept, or is no longer on the server."""

    reason = "VALUE_LOST"


class AlreadyExistsError(Error, ValueError):
    """A write with `if_absent` found the name taken."""

    reason = "ALREADY_EXISTS"


class VersionMismatchError(Error, RuntimeError):
    """A write with `if_version` found another version. Read again and retry."""

    reason = "VERSION_MISMATCH"


# Dask unpickles an error through `__new__`, and MemoryError's refuses unless it is the first base.
class OutOfMemoryError(MemoryError, Error):
    """The request would pass the server's memory limit, or its store is full."""

    reason = "MEMORY_LIMIT"


class OverloadedError(Error, RuntimeError):
    """The server is too busy now. It did nothing, so the call can be repeated.

    Attributes:
        retry_after: The seconds that the server asked the caller to wait.
    """

    reason = "OVERLOADED"
    retry_after = 0.0


class DeviceError(Error, RuntimeError):
    """The server lacks the device that was asked for, or the device failed."""

    reason = "DEVICE_UNAVAILABLE"


class StorageError(Error, OSError):
    """The server's disk is full or has failed, or it has no data folder to save in."""

    reason = "STORAGE_FAILED"


class AccessError(Error, PermissionError):
    """The token is missing or wrong, or does not allow the write or the namespace."""

    reason = "PERMISSION_DENIED"


class DeadlineError(Error, TimeoutError):
    """The timeout passed, or a transfer stalled. See `outcome_unknown`."""

    reason = "DEADLINE_EXCEEDED"


class ComputeLimitError(Error, TimeoutError):
    """The request computed for longer than the server's `--max-compute-time`."""

    reason = "COMPUTE_LIMIT"


class StoppedError(Error, RuntimeError):
    """Someone cancelled the request on the server, with `tensift cancel` or `Client.cancel`."""

    reason = "STOPPED"


class UnreachableError(Error, ConnectionError):
    """No server answered, or the connection broke. See `outcome_unknown`."""

    reason = "UNREACHABLE"


class DownloadWarning(UserWarning):
    """NumPy fetched a large tensor, to run a function that the server lacks."""

    __module__ = "tensift"


_CLASSES = {kind.reason: kind for kind in Error.__subclasses__()} | {
    "INVALID_PROGRAM": InvalidValueError,
    "INVALID_TENSOR": InvalidValueError,
    "SHAPE_MISMATCH": InvalidValueError,
    "INVALID_NAME": InvalidValueError,
    "LIMIT_EXCEEDED": InvalidValueError,
    "REPLY_TOO_LARGE": InvalidValueError,
    "STORE_FULL": OutOfMemoryError,
    "DEVICE_FAILED": DeviceError,
    "NO_DATA_DIR": StorageError,
    "DISK_FULL": StorageError,
    "OUTCOME_UNKNOWN": StorageError,
    "UNAUTHENTICATED": AccessError,
    "TRANSFER_STALLED": DeadlineError,
}
_CONVERSIONS = {
    TypeError: DtypeError,
    ValueError: InvalidValueError,
    OverflowError: ScalarOverflowError,
}


def error_for(reason: str, message: str) -> Error:
    error = _CLASSES.get(reason, Error)(message)
    error.reason = reason
    return error


class converting:  # noqa: N801  (It reads as a function, and is several times as fast as one.)
    """Turns what NumPy or Protobuf raises about an argument into the `Error` of the same kind."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, Error):
            return
        for theirs, ours in _CONVERSIONS.items():
            if isinstance(error, theirs):
                raise ours(f"{self._what}: {error}") from None
