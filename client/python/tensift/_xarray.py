"""What a lazy tensor must know of xarray, which wraps it as it would any array."""

import inspect


def is_xarrays(value: object) -> bool:
    """Such an operand has its own way to work with a lazy tensor, which keeps its labels."""
    return type(value).__module__.startswith("xarray.")


def is_asking() -> bool:
    """Whether xarray is the nearest caller outside this package."""
    return _callers_name().startswith("xarray.")


def is_taking_values() -> bool:
    """Whether that caller is making `.values`, to which people assign as if it were the array."""
    return _callers_name() == "xarray.core.variable._as_array_or_item"


def _callers_name() -> str:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}" if frame else ""
