"""What every adapter needs: references turned into streams, and advice on a missing framework."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

from vecmetric.core import inputs
from vecmetric.panel import with_none


def as_streams(references: Any, count: int | None = None) -> Any:
    """`[stream][segment]`, from one string or one list of strings for each of `count` segments.

    `None`, for a metric that needs no references, stays `None`.
    """
    if references is None:
        return None
    segments = inputs.as_list(references, "references", "a list with one entry per segment")
    if count is not None and len(segments) != count:
        raise ValueError(
            f"there are {count} hypotheses but references for {len(segments)} segments: here "
            "references go per segment, as one string or one list of strings for each hypothesis"
        )
    alternatives = [
        [entry]
        if isinstance(entry, str) or inputs.is_missing(entry)
        else inputs.as_list(entry, f"references[{i}]")
        for i, entry in enumerate(segments)
    ]
    return [with_none(stream) for stream in zip_longest(*alternatives)]


@contextmanager
def extra(name: str, package: str) -> Iterator[None]:
    """Around the import of `package`: its absence becomes the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").split(".")[0] != package:
            raise
        raise ModuleNotFoundError(
            f'this adapter needs {package}: run pip install ".[{name}]" in vecmetric\'s folder',
            name=package,
        ) from error
