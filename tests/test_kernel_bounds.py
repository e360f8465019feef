"""Random text through every lexical kernel, in a process where numba checks each array index."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vecmetric import BLEU, CHRF, METEOR, ROUGEL, TER
from vecmetric.kernels import pairs, startup
from vecmetric.metrics.synonyms import Synonyms

PIECES = ["a ", "b ", "run ", "runs ", "x", " ", ".", ",", "-", "1", "(", "我", "\u0301", "\xad"]
phrases = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=10).map("".join)
repeats = st.tuples(phrases, st.sampled_from([1, 1, 1, 3, 40, 130]))
texts = st.lists(repeats, max_size=3).map(lambda parts: "".join(p * n for p, n in parts))


class SameLength(Synonyms):
    def describe(self, words):
        senses = np.array([len(word) for word in words])
        return senses, np.arange(len(words) + 1), super().describe(words)[2]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(texts, texts, texts), min_size=1, max_size=3))
def check_kernels(segments):
    hypotheses, *references = zip(*segments, strict=True)
    with_synonyms = METEOR()
    with_synonyms._synonyms = SameLength()
    bleus = BLEU(), BLEU(tokenize="zh", max_ngram_order=1)
    for metric in *bleus, CHRF(1, 2), CHRF(), TER(), ROUGEL(), METEOR(), with_synonyms:
        assert (metric.segment_scores(hypotheses, references) >= 0).all()
        grid = metric.pairwise_scores(hypotheses, references[0])
        assert (grid.diagonal() == metric.segment_scores(hypotheses, references[:1])).all()


def test_no_kernel_leaves_its_arrays():
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    result = subprocess.run([sys.executable, __file__], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


if __name__ == "__main__":
    startup.paid()
    pairs._FIRST_ROOM = 1  # Each kernel then gets just the scratch memory that it asks for.
    check_kernels()
    tokens = ROUGEL()._prepare(["a"], None)
    with pytest.raises(IndexError):  # The checks are really on.
        ROUGEL()._pair_rows(tokens, tokens, np.array([5]), np.array([0]))
