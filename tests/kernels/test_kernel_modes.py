"""Kernels give the same results with our patches to numba, without them, and as plain Python."""

import json
import os
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

PIECES = ["a ", "b ", "the ", "run ", "runs ", "running ", "x", " ", ". ", ",", "-", "1", "(", "我"]


def lexical_results():
    from tests.kernels.test_kernel_bounds import SameLength
    from vecmetric import BLEU, CHRF, METEOR, ROUGEL, TER

    rng = random.Random(0)
    lengths = [*range(1, 25), 150]  # The last passes ROUGE-L's blocks and METEOR's exact search.
    hypotheses, *references = (
        ["b " + "".join(rng.choices(PIECES, k=n + rng.randrange(4))) for n in lengths]
        for _ in range(3)
    )
    with_synonyms = METEOR()
    with_synonyms._synonyms = SameLength()
    for metric in BLEU(), CHRF(word_order=2), TER(), ROUGEL(), METEOR(), with_synonyms:
        yield metric.segment_scores(hypotheses, references)
        yield metric.pairwise_scores(hypotheses[5:10], references[0][5:10])


def vector_results():
    from vecmetric import kernels
    from vecmetric.backends import Embedded
    from vecmetric.formulas import alignment
    from vecmetric.formulas.align_head import AlignHead
    from vecmetric.formulas.direct import AlignedDistance
    from vecmetric.kernels.text import code_points
    from vecmetric.kernels.vector import overlap
    from vecmetric.metrics.vector.checks import screen

    rng = np.random.default_rng(0)
    a, b = (
        Embedded(rng.standard_normal((n, 5), np.float32), np.arange(n), np.array([0, 3, n]))
        for n in (70, 12)
    )
    links = alignment.align(a, b, 0.25)
    yield links.partner
    yield alignment.link_products(a.vectors[:, None], b.vectors[:, None], links)
    features = np.empty((82, kernels.align.ORDER_FEATURES), np.float32)
    scratch = np.zeros(82, np.int64)
    kernels.align.order_features(links.bounds, links.partner, np.ones(2), scratch, features.ravel())
    yield features

    weight, out = rng.standard_normal((6, 16), np.float32), np.empty((70, 16), np.float32)
    kernels.matrix.affine(a.vectors.ravel(), 70, weight, out.ravel())
    yield out

    edges = np.zeros(64, np.int64)
    kernels.unigram.build_trie(*code_points(["▁", "▁a", "▁run", "run", "s"]), edges)
    tokens, bounds = np.zeros((40, 3), np.int32), np.zeros(2, np.int64)
    buffers = np.zeros((8, 4), np.int32), np.empty(40), np.empty((40, 2), np.int64)
    text = code_points(["a runs arun 我 runs"])
    kernels.unigram.segment(*text, edges, -np.ones(5), *buffers, tokens, bounds)
    yield tokens

    both, head = np.arange(2), AlignHead(1, 0.25)
    for model, start in [
        (head, head.start(a, rng, SimpleNamespace(hidden=5))),
        (AlignedDistance("cosine", 0.25, 0.3, False), {"unrelated": 1.0}),
    ]:
        scorer = model.scorer({name: np.float32(array) for name, array in start.items()})
        sides = [model.encode(scorer.parameters, side) for side in (a, b)]
        out = sides[0].texts.vectors, sides[0].features
        scorer.encode_rows(a.vectors, np.arange(70), np.ones(5, np.float32), out)
        yield scorer.score(*sides, both, both, np.ones(2)).scores / 100

    points = code_points(["It is not 5 <b>", "go on go on"])
    yield np.array(screen.flags(*points))
    yield overlap.chrf(points, points, both, 0 * both, 6, 2)


def results(first="", **environment):
    program = f"{first}\nfrom {__name__} import print_results; print_results()"
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", program],
        env={**os.environ, **environment, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def print_results():
    from vecmetric.kernels import startup

    startup.paid()
    parts = lexical_results(), vector_results()
    print(json.dumps([[x for array in part for x in array.ravel().tolist()] for part in parts]))


@pytest.fixture(scope="module")
def compiled():
    return results()


@pytest.mark.parametrize(
    "mode",
    [{"NUMBA_DISABLE_JIT": "1"}, {"first": "import numba; numba.__version__ = '1.0.0'"}],
    ids=["no JIT", "no patches"],
)
def test_results_do_not_depend_on_how_kernels_are_compiled(mode, compiled):
    lexical, vector = results(**mode)
    assert lexical == compiled[0]
    assert vector == pytest.approx(compiled[1], abs=1e-5)
