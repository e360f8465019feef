"""Each statistic against scipy, or against its definition spelt out."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from vecmetric import correlation as c

# Few distinct values, so that ties and constant columns are common.
value = st.sampled_from([-2.5, -1, 0, 0.1, 0.3, 7])
items = st.lists(st.tuples(value, value, st.integers(0, 3)), min_size=2, max_size=12)


def same(actual, expected):
    return actual == pytest.approx(expected, abs=1e-9, nan_ok=True)


@pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")
@pytest.mark.parametrize(
    "ours, scipys",
    [(c.pearson, stats.pearsonr), (c.spearman, stats.spearmanr), (c.tau_b, stats.kendalltau)],
)
@given(items)
def test_correlations_equal_scipys(ours, scipys, rows):
    x, y, _ = np.array(rows).T
    assert same(ours(x, y), scipys(x, y).statistic)


@pytest.mark.parametrize(
    "statistic", [c.pearson, c.spearman, c.tau_b, c.tau, c.accuracy, c.pair_accuracy]
)
@given(items)
def test_weights_are_repeats(statistic, rows):
    x, y, w = np.array(rows).T
    repeated = statistic(np.repeat(x, w.astype(int)), np.repeat(y, w.astype(int)))
    assert same(statistic(x, y, [w, np.ones(len(w))]), [repeated, statistic(x, y)])


def test_tau_b_with_many_distinct_scores():
    x, noise = np.random.default_rng(0).integers(300, size=(2, 1000))
    assert same(c.tau_b(x, x + noise), stats.kendalltau(x, x + noise).statistic)


def test_ranking_statistics_by_hand():
    gaps = [3.0, 0.5, -2, -1, 0, 0, 4]
    labels = [1, 1, -1, 1, -1, 0, 0]
    assert same(c.tau(gaps, labels), (3 - 2) / 5)
    assert same(c.tau_wmt14(gaps, labels), (3 - 1) / 5)
    assert same(c.pair_accuracy(gaps, labels), 3 / 5)
    assert same(c.accuracy(gaps, labels), 4 / 7)
    assert np.isnan(c.tau([1, 2], [0, 0]))


@given(items)
def test_calibrated_accuracy_is_the_best_over_all_thresholds(rows):
    def at(threshold):
        hits = {}
        for gap, label, segment in rows:
            verdict = 0 if abs(gap) <= threshold else np.sign(gap)
            hits.setdefault(segment, []).append(verdict == np.sign(label))
        return np.mean([np.mean(segment) for segment in hits.values()])

    score, threshold = c.calibrated_accuracy(*np.array(rows).T)
    assert same(score, max(map(at, [0, 0.1, 0.3, 1, 2.5, 7])))
    assert same(score, at(threshold))


def test_soft_pairwise_accuracy_against_exact_permutation_tests():
    rng = np.random.default_rng(0)
    human = rng.normal(size=(4, 10)) + np.arange(4)[:, None] * 0.3
    metric = human + rng.normal(size=human.shape)
    human[0, 3] = np.nan

    def p(scores, i, j):
        gaps = (scores[i] - scores[j])[~np.isnan(human[i] + human[j])]
        test = stats.permutation_test(
            (gaps,), np.sum, permutation_type="samples", alternative="greater"
        )
        return test.pvalue

    gaps = [abs(p(metric, i, j) - p(human, i, j)) for i, j in combinations(range(4), 2)]
    assert c.soft_pairwise_accuracy(metric, human) == pytest.approx(1 - np.mean(gaps), abs=0.015)
    assert c.soft_pairwise_accuracy(3 * human + 1, human) == 1


def test_unequal_lengths_are_refused():
    with pytest.raises(ValueError, match=r"\(3,\).*\(1,\)"):
        c.pearson([1, 2, 3], [1])
