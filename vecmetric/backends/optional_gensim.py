"""gensim is an optional dependency, which only some kinds of word vectors need."""

from importlib import import_module
from typing import Any


def gensim_module(name: str) -> Any:
    """`gensim.NAME`, or an error that says how to get it or do without."""
    try:
        return import_module(f"gensim.{name}")
    except ImportError as error:
        raise ImportError(
            f"binary word vectors and downloader names need gensim ({error}): run `pip install "
            "gensim`. Where it has no wheel, as gensim 4.4 for Python 3.14, use an older Python, "
            "or give w2v: the vectors in text format, which needs no gensim"
        ) from error
