"""Vectors for text that a vocabulary lacks."""

import hashlib

import numpy as np

from vecmetric.text.casing import lowered


def spelling_vector(word: str, dim: int) -> np.ndarray:
    """A pseudo-random `(dim,)` vector whose values have a mean square of 1.

    It is a sum over the word and its character trigrams, so similar spellings get similar vectors.
    It comes from a hash, and so is the same on every machine and with every NumPy.
    """
    marked = f"<{lowered(word)}>"
    total = np.zeros(dim)
    for gram in {marked, *(marked[i : i + 3] for i in range(len(marked) - 2))}:
        digest = hashlib.shake_128(gram.encode(errors="surrogatepass")).digest(2 * dim)
        total += np.frombuffer(digest, "<i2")
    total += 0.5  # Never all zero.
    return (total / np.sqrt(np.mean(total**2))).astype(np.float32)
