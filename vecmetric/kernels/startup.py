"""Decides when starting numba is worth its time."""

_START_SECONDS = 0.25
_python_seconds = 0.0


def worth_starting(python_seconds: float) -> bool:
    """Whether to run kernels for a job that plain Python would take this long over.

    Jobs add up, so a process loses at most about one start-up against the better choice.
    """
    global _python_seconds
    _python_seconds += python_seconds
    return _python_seconds >= _START_SECONDS


def is_paid() -> bool:
    return _python_seconds >= _START_SECONDS


def paid() -> None:
    """Run kernels from now on."""
    worth_starting(_START_SECONDS)
