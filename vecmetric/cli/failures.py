"""Tells a user's mistake, which gets one line, from a bug, which gets its traceback."""

import linecache
import traceback


def is_bug(error: Exception) -> bool:
    """Whether the error is a fault in the program, and not in its input or its surroundings.

    The type alone does not tell. An untrained metric and a missing tokenizer are reported with a
    `RuntimeError`, and NumPy reports our own wrong shapes with a `ValueError`.
    """
    if isinstance(error, OSError | ImportError | MemoryError):
        return False
    if type(error).__name__ == "OutOfMemoryError":  # torch's, for a full GPU.
        return False
    frame, number = list(traceback.walk_tb(error.__traceback__))[-1]
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    # The line is empty for a Dask worker's file that this machine lacks.
    line = linecache.getline(frame.f_code.co_filename, number).strip()
    on_purpose = not line or line.startswith("raise ")
    if isinstance(error, ValueError):
        return type(error) is ValueError and package == "vecmetric" and not on_purpose
    return not (
        type(error) is RuntimeError and package in ("vecmetric", "sacrebleu") and on_purpose
    )


def one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    lines = (line.strip() for line in str(error).splitlines())
    return " ".join(filter(None, lines)) or type(error).__name__
