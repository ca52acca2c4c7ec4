"""A client for tensift, which selects from, assigns into and reshapes tensors as NumPy does.

Example:
    with tensift.Client("localhost:50051") as c:
        c.masked_select([1, 2, 3], [True, False, True])  # The operands travel with the call.

        t = c.put("points", points)  # Or they stay on the server.
        t[t[:, 2] > 0.5].numpy()
        t[t < 0] = 0
"""

from importlib.resources import files as _files

from tensift._asynchronous import AsyncClient, AsyncTensor
from tensift._blocking import Client, Tensor
from tensift._endpoint import Tls
from tensift._errors import (
    AccessError,
    AlreadyExistsError,
    AxisError,
    ComputeLimitError,
    DeadlineError,
    DeviceError,
    DownloadWarning,
    DtypeError,
    Error,
    InvalidIndexError,
    InvalidValueError,
    LostValueError,
    NotFoundError,
    OutOfMemoryError,
    OverloadedError,
    ScalarOverflowError,
    StoppedError,
    StorageError,
    UnreachableError,
    VersionMismatchError,
)
from tensift._records import (
    Device,
    Imported,
    Limits,
    NamespaceInfo,
    Reply,
    RequestInfo,
    Resident,
    ServerInfo,
    Stats,
)
from tensift._watch import AsyncWatch, Watch

__version__ = (_files(__name__) / "version.txt").read_text().strip()

__all__ = [
    "AccessError",
    "AlreadyExistsError",
    "AsyncClient",
    "AsyncTensor",
    "AsyncWatch",
    "AxisError",
    "Client",
    "ComputeLimitError",
    "DeadlineError",
    "Device",
    "DeviceError",
    "DownloadWarning",
    "DtypeError",
    "Error",
    "Imported",
    "InvalidIndexError",
    "InvalidValueError",
    "Limits",
    "LostValueError",
    "NamespaceInfo",
    "NotFoundError",
    "OutOfMemoryError",
    "OverloadedError",
    "Reply",
    "RequestInfo",
    "Resident",
    "ScalarOverflowError",
    "ServerInfo",
    "Stats",
    "StoppedError",
    "StorageError",
    "Tensor",
    "Tls",
    "UnreachableError",
    "VersionMismatchError",
    "Watch",
]
