import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance as scipy_distance

from vecmetric import VecDistanceMetric, VecMLPMetric, load, read_judgments
from vecmetric.backends import Embedded, get_backend
from vecmetric.formulas import alignment
from vecmetric.formulas.distances import DISTANCES, closeness, covariance
from vecmetric.formulas.equations import with_context
from vecmetric.formulas.pooling import POOLINGS

SCIPY_NAMES = {"l1": "cityblock", "l2": "euclidean"}
POOL = {
    "max": lambda x: x.max(axis=0),
    "mean": lambda x: x.mean(axis=0),
    "sum": lambda x: x.sum(axis=0),
    "last": lambda x: x[-1],
}
PAIR = ["The dog chased a ball", "A ball was chased by two dogs"]


def by_scipy(name, x, y, spread):
    more = {"mahalanobis": [np.linalg.inv(spread)], "seuclidean": [spread.diagonal()]}.get(name, [])
    return getattr(scipy_distance, SCIPY_NAMES.get(name, name))(x, y, *more)


def pooled(embedded, pooling):
    return np.array([POOL[pooling](embedded[i].astype(float)) for i in range(len(embedded))])


@pytest.mark.parametrize("pooling, name", list(itertools.product(POOLINGS, DISTANCES)))
def test_pooled_distances_are_scipys(pooling, name):
    metric = VecDistanceMetric(pooling=pooling, distance=name)
    x, y = pooled(metric.backend.embed(PAIR), pooling)
    spread = covariance(pooled(metric.backend.background(), pooling))
    score = metric.sentence_score(PAIR[0], PAIR[1:])
    assert score.distance == pytest.approx(by_scipy(name, x, y, spread), rel=1e-4)


@pytest.mark.parametrize("name", DISTANCES)
def test_aligned_distances_are_scipys_between_tokens(name):
    metric = VecDistanceMetric(distance=name)
    embedded, background = metric.backend.embed(["dog", "house"]), metric.backend.background()
    (x,), (y,) = embedded[0], embedded[1]
    expected = by_scipy(name, x, y, covariance(background.vectors[background.ids]))
    unrelated = metric._parameters()["unrelated"]
    square = (expected / unrelated) ** 2
    eased = unrelated * (square * (2 + min(square, 1) ** 4) / 3) ** 0.6
    assert metric.sentence_score("dog", ["house"]).distance == pytest.approx(eased, rel=1e-4)


@given(
    st.integers(1, 150), st.integers(1, 20), st.sampled_from([0.0, 0.15, 0.3]), st.integers(0, 99)
)
def test_alignment_is_the_best_cell_of_each_row_and_column(height, width, context, seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(n, 19)).astype(np.float32) for n in (height, width))
    sides = [Embedded(x, np.arange(len(x)), np.array([0, len(x)])) for x in (a, b)]
    links = alignment.align(*sides, context)
    padded = np.pad(a @ b.T, 1, mode="edge")
    cells = (1 - 2 * context) * padded[1:-1, 1:-1] + context * (padded[:-2, :-2] + padded[2:, 2:])
    products = alignment.link_products(a[:, None], b[:, None], links)[..., 0]
    best = np.concatenate([cells.max(axis=1), cells.max(axis=0)])
    # The pull toward the diagonal is at most 0.02.
    assert with_context(*products.T, context) == pytest.approx(best, abs=0.0201)
    assert (links.partner[:height] >= height).all()
    assert (links.partner[height:] < height).all()


def test_the_map_to_scores_is_strictly_falling():
    scores = closeness(np.linspace(0, 20, 2000))
    assert scores[0] == 100
    assert (np.diff(scores) < 0).all()
    assert closeness(np.ones(1)) < 4


def test_repeating_a_matched_word_costs_points():
    metric = VecDistanceMetric()
    scores = metric.segment_scores(
        ["a big dog" + " dog" * n for n in range(3)], [["a big dog"] * 3]
    )
    assert (np.diff(scores) < -5).all()


def test_fit_takes_the_covariance_from_the_judgments(sample, tmp_path):
    judged = read_judgments(sample.folder / "scores.tsv")
    metric = VecDistanceMetric(pooling="mean", distance="mahalanobis", references=[PAIR[1:]])
    before = metric.corpus_score(PAIR[:1], None).distance, str(metric.get_signature())
    metric.fit(judged).save(tmp_path)
    texts = sorted({*judged.hypotheses, *judged.references})
    spread = covariance(pooled(metric.backend.embed(texts), "mean"))
    expected = by_scipy("mahalanobis", *pooled(metric.backend.embed(PAIR), "mean"), spread)
    assert metric.corpus_score(PAIR[:1], None).distance == pytest.approx(expected, rel=1e-4)
    assert load(tmp_path).sentence_score(PAIR[0], PAIR[1:]).distance == pytest.approx(
        expected, 1e-4
    )
    assert before[0] != pytest.approx(expected, rel=0.01)
    assert before[1] != str(metric.get_signature())


def test_metrics_share_a_backend_object():
    backend = get_backend("accurate,layer=3")
    metrics = [VecDistanceMetric(backend), VecDistanceMetric(backend, "max")]
    assert all(metric.backend is backend for metric in metrics)
    assert "layer:3" in str(metrics[1].get_signature())


@pytest.mark.parametrize(
    "options", [{"pooling": "min"}, {"distance": "l3"}, {"backend": "quick"}, {"backend": "hf:"}]
)
def test_unknown_options_are_named(options):
    with pytest.raises(ValueError, match=f"unknown .*{next(iter(options.values()))}"):
        VecDistanceMetric(**options)


@pytest.mark.parametrize("distance", ["cosine", "l1", "canberra", "mahalanobis"])
def test_a_copy_scores_100_with_zero_vectors_in_it(distance, tmp_path):
    (tmp_path / "words.txt").write_text("dog 1 0 0\ncat 0.9 0.3 0\ncar -1 1 1\npad 0 0 0\n")
    metric = VecDistanceMetric(f"w2v:{tmp_path / 'words.txt'}", distance=distance)
    texts = ["pad", "dog pad cat", "pad dog pad car dog cat"]
    assert metric.segment_scores(texts, [texts]).tolist() == [100, 100, 100]
    assert metric.sentence_score("pad", ["dog"]).score < 100


def test_the_same_weights_in_a_folder_keep_the_usual_name():
    folder = VecDistanceMetric().backend._found[0]
    assert VecDistanceMetric(f"fast:{folder}").name == "VecDistance"
    assert VecMLPMetric(f"fast:{folder}").name == "VecMLP"
