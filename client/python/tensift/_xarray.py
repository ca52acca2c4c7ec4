"""What a lazy tensor must know of xarray, which wraps it as it would any array."""

import inspect


def is_xarrays(value: object) -> bool:
    """Such an operand has its own way to work with a lazy tensor, which keeps its labels."""
    return type(value).__module__.startswith("xarray.")


def is_asking() -> bool:
    """Whether xarray is the nearest caller outside this package."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__", "").startswith("xarray.")
