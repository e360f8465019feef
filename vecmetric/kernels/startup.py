"""Decides when starting numba takes less time than counting in plain Python."""

_START_SECONDS = 0.25  # About the time to import numba and load a few cached kernels.
_python_seconds = 0.0


def worth_starting(python_seconds: float) -> bool:
    """Whether to run kernels for a job that would take this long in plain Python.

    Jobs add up, so a process loses at most about one start-up against the better choice.
    """
    global _python_seconds
    _python_seconds += python_seconds
    return is_paid()


def is_paid() -> bool:
    return _python_seconds >= _START_SECONDS


def paid() -> None:
    """Run kernels from now on."""
    worth_starting(_START_SECONDS)
