"""Random text through every kernel, in a process where numba checks each array index."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vecmetric import BLEU, CHRF, METEOR, ROUGEL, TER
from vecmetric.backends import Embedded
from vecmetric.backends.base import renumber
from vecmetric.backends.subwords import Subwords
from vecmetric.core.prepared_metric import Pairs
from vecmetric.formulas import alignment
from vecmetric.formulas.align_head import AlignHead, _order_features
from vecmetric.formulas.direct import AlignedDistance
from vecmetric.formulas.pooling import pool
from vecmetric.kernels import align, matching, matrix, pairs, startup
from vecmetric.kernels.text import code_points
from vecmetric.kernels.vector import overlap
from vecmetric.metrics.lexical.synonyms import Synonyms
from vecmetric.metrics.vector.checks import screen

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


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(texts, max_size=4))
def check_subwords(subwords, batch):
    ids, offsets = subwords.encode(batch, lowercase=True)
    for text, start, stop in zip(batch, offsets, offsets[1:], strict=False):
        assert subwords.encode([text], lowercase=True)[0].tolist() == ids[start:stop].tolist()
        spans = subwords.spans(text, lowercase=True)
        assert len(spans) == stop - start
        assert all(0 <= first <= last <= len(text) for first, last in spans)
    places = ids.copy()
    assert (renumber(places)[places] == ids).all()
    points, each = code_points(batch), np.arange(len(batch))
    assert len(screen.flags(*points)) == len(batch)
    assert (overlap.chrf(points, points, each, each[::-1].copy(), 6, 2) <= 1).all()


lengths = st.integers(1, 9) | st.sampled_from(
    [align.STRIP * n + d for n in (1, 2) for d in (0, 1, 2)]
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(lengths, lengths), min_size=1, max_size=3), st.integers(1, 20))
def check_alignment(sizes, dim):
    rng = np.random.default_rng(dim)
    a, b = (
        Embedded(
            rng.standard_normal((7, dim), np.float32),
            rng.integers(7, size=sum(side)),
            np.cumsum([0, *side]),
        )
        for side in zip(*sizes, strict=True)
    )
    links = alignment.align(a, b, 0.25)
    text_of = np.repeat(np.arange(2 * links.pairs), np.diff(links.bounds))
    assert (text_of[links.partner] == (text_of + links.pairs) % (2 * links.pairs)).all()
    products = alignment.link_products(a.vectors[:, None], b.vectors[:, None], links)
    expected = (a.vectors[links.cells[0]] * b.vectors[links.cells[1]]).sum(-1)
    np.testing.assert_allclose(products[..., 0], expected, atol=1e-4)
    assert (abs(_order_features(links, np.ones(links.pairs))) <= 1).all()
    assert (pool(a, "max").vectors == [a[i].max(axis=0) for i in range(len(a))]).all()
    # Twenty pairs are enough to share a table of similarities.
    left, right = rng.integers(len(sizes), size=(2, 20))
    options = SimpleNamespace(hidden=dim)
    for model in AlignHead(1, 0.25), AlignedDistance("cosine", 0.25, 0.3, False):
        start = model.start(a, rng, options) if model.reads_overlap else {"unrelated": 1.0}
        scorer = model.scorer({name: np.float32(array) for name, array in start.items()})
        sides = [model.encode(scorer.parameters, side) for side in (a, b)]
        out = sides[0].texts.vectors, sides[0].features
        scorer.encode_rows(a.vectors, np.arange(7), np.zeros(dim, np.float32), out)
        assert (scorer.score(*sides, left, right, np.ones(20)).scores <= 100).all()


@given(st.integers(0, 14), st.integers(1, 20), st.integers(1, 3))
def test_the_matrix_kernel_keeps_to_its_arrays(rows, inputs, tiles):
    """numba cannot check an intrinsic's indices, so each array lies between rows of NaN."""
    rng, width = np.random.default_rng(rows), tiles * matrix.LANES
    shapes = (rows, inputs), (inputs + 1, width), (rows, width)
    fenced = [np.full((n + 16, m), np.nan, np.float32) for n, m in shapes]
    x, weight, out = inner = [array[8:-8] for array in fenced]
    for array in inner:
        array[:] = rng.standard_normal(array.shape)
    fenced[-1][:8] = fenced[-1][-8:] = 7  # A stray write would be of NaN.
    matrix.affine(x.ravel(), rows, weight, out.ravel())
    np.testing.assert_allclose(out, x @ weight[:-1] + weight[-1], atol=1e-4)
    assert (fenced[-1][:8] == 7).all()
    assert (fenced[-1][-8:] == 7).all()


def check_vector_kernels():
    pieces = ["<s>", "▁", "▁a", "▁run", "run", "s", "x", "xx", "1", ".,", "我"]
    model = {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in pieces]}
    with TemporaryDirectory() as folder:
        file = Path(folder, "tokenizer.json")
        file.write_text(json.dumps({"model": model, "added_tokens": [{"content": "<s>", "id": 0}]}))
        check_subwords(Subwords(file))
    check_alignment()


def test_no_kernel_leaves_its_arrays():
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    result = subprocess.run([sys.executable, __file__], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


if __name__ == "__main__":
    startup.paid()
    # Each kernel then gets just the scratch memory that it asks for.
    pairs._INITIAL_SCRATCH = overlap._USUAL_SCRATCH = 1
    matching._LONG = 64  # METEOR's reused memory is then small enough for short texts to fill it.
    check_kernels()
    check_vector_kernels()
    tokens = ROUGEL().prepare(["a"], None)
    with pytest.raises(IndexError):  # The checks are really on.
        ROUGEL().pair_rows(Pairs(tokens, tokens, np.array([5]), np.array([0])))
