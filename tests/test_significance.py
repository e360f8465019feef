import tracemalloc

import numpy as np
import pytest
import sacrebleu
import sacrebleu.significance
import scipy.stats

from vecmetric import BLEU, CHRF, ROUGEL, TER, paired_test
from vecmetric.core import resampling
from vecmetric.core.mean_metric import mean_rows
from vecmetric.metrics import SentenceBLEU
from vecmetric.significance import PairedTest, estimate_ci, paired_results, paired_rows_test

TESTS = pytest.mark.parametrize("test_type", ["ar", "bs"])


@pytest.fixture(scope="module")
def systems(sample):
    mixed = sample.hypotheses.copy()
    mixed[:5], mixed[5:8] = sample.worse[:5], sample.references[5:8]
    return [("base", sample.hypotheses), ("mixed", mixed), ("worse", sample.worse)]


@TESTS
@pytest.mark.parametrize("kinds", [(BLEU, CHRF, TER), tuple(sacrebleu.metrics.METRICS.values())])
def test_scores_and_intervals_are_sacrebleus(sample, systems, kinds, test_type, monkeypatch):
    monkeypatch.setattr(resampling, "_MOST_WEIGHTS", 100)  # Many blocks of draws.
    settings = [sample.references], test_type, 203, 203
    theirs = {name: kind() for name, kind in sacrebleu.metrics.METRICS.items()}
    their_signatures, expected = sacrebleu.significance.PairedTest(systems, theirs, *settings)()
    signatures, results = PairedTest(systems, {k.__name__: k() for k in kinds}, *settings)()
    assert results.pop("System") == expected.pop("System") and list(results) == list(expected)
    for name, column in results.items():
        marked = str(their_signatures[name]).replace("|version", "|paired:corrected|version")
        assert str(signatures[name]) == marked and "p:corrected" in signatures[name].format(True)
        assert column[0].p_value is None
        for ours, other in zip(column, expected[name], strict=True):
            assert ours.score == other.score
            assert (ours.mean, ours.ci) == pytest.approx((other.mean, other.ci), abs=1e-3)


def test_draws_are_sacrebleus_in_blocks_of_any_size(monkeypatch):
    monkeypatch.setattr(resampling, "_MOST_WEIGHTS", 50)
    rows = np.random.default_rng(0).integers(100, size=(37, 3))
    coins = np.random.default_rng(5).integers(2, size=(101, 37), dtype=bool)
    assert (resampling.coin_totals(rows, 101, np.random.default_rng(5)) == coins @ rows).all()
    drawn = np.random.default_rng(5).choice(37, size=(101, 37))
    assert (resampling.bootstrap_totals(rows, 101, 5) == rows[drawn].sum(axis=1)).all()
    assert estimate_ci(rows.ravel()) == sacrebleu.significance.estimate_ci(rows.ravel())


@TESTS
@pytest.mark.parametrize("kind", [BLEU, TER, SentenceBLEU, sacrebleu.CHRF])
def test_identical_systems_get_one_and_a_clear_gap_is_found(sample, kind, test_type):
    metric, options = kind(references=[sample.references]), {"test_type": test_type}
    same = paired_test(metric, sample.hypotheses, sample.hypotheses, n_samples=200, **options)
    assert (same.p_value, same.difference) == (1, 0)
    worse = paired_test(metric, sample.hypotheses, sample.worse, n_samples=200, **options)
    assert worse.p_value < 0.02 and worse.score == metric.corpus_score(sample.worse, None).score


@TESTS
@pytest.mark.parametrize("n", [1, 4, 12, 200])
def test_false_positive_rate(test_type, n, monkeypatch):
    rng, metric, trials, positives = np.random.default_rng(n), SentenceBLEU(), 600, 0
    for trial in range(trials):
        monkeypatch.setenv("SACREBLEU_SEED", str(trial))
        a, b = map(mean_rows, 100 * rng.beta(2, 4, size=(2, n)))
        positives += (
            paired_rows_test(metric, a, b, test_type=test_type, n_samples=200).p_value < 0.05
        )
    # Under six segments, no paired test can reach .05.
    assert positives == 0 if n < 6 else 0.025 < positives / trials < 0.075


@TESTS
def test_p_value_agrees_with_scipy(test_type):
    a, b = np.random.default_rng(1).normal([[50], [51.5]], 10, size=(2, 300))
    found = paired_rows_test(
        SentenceBLEU(), mean_rows(a), mean_rows(b), test_type=test_type, n_samples=20_000
    )
    assert found.p_value == pytest.approx(scipy.stats.ttest_rel(a, b).pvalue, abs=0.01)


@TESTS
def test_a_baseline_alone_gets_its_interval(sample, systems, test_type):
    _, results = PairedTest(systems[:1], {"m": CHRF()}, [sample.references], test_type, 50, 50)()
    assert [(result.p_value, result.ci > 0) for result in results["chrF2"]] == [(None, True)]


def test_metrics_with_one_name_stay_apart(sample, systems):
    metrics = {"words": BLEU(), "letters": BLEU(tokenize="char")}
    signatures, results = PairedTest(systems, metrics, [sample.references], "bs", 50)()
    assert list(results) == ["System", "BLEU", "BLEU#2"]
    assert "tok:char" in str(signatures["BLEU#2"])
    assert results["BLEU"][0].score < results["BLEU#2"][0].score


@pytest.mark.parametrize("kind", [BLEU, sacrebleu.BLEU])
def test_wrong_shapes_raise(sample, systems, kind):
    n = len(sample.references)
    with pytest.raises(ValueError, match=f"{n} hypotheses but 3 cached"):
        PairedTest(systems, {"m": kind(references=[sample.references[:3]])}, None)()
    with pytest.raises(ValueError, match="transpose"):
        paired_test(kind(), sample.hypotheses, sample.worse, [[r] for r in sample.references])
    with pytest.raises(ValueError, match=str(n - 1)):
        paired_test(kind(), sample.hypotheses, sample.worse[1:], [sample.references])


def test_other_mistakes_raise(sample, monkeypatch):
    rows = mean_rows(np.arange(9.0))
    with pytest.raises(ValueError, match="'ar' or 'bs'"):
        paired_rows_test(SentenceBLEU(), rows, rows, test_type="t")
    with pytest.raises(ValueError, match=r"\(9, 2\).*\(8, 2\)"):
        paired_rows_test(SentenceBLEU(), rows, rows[1:])
    with pytest.raises(ValueError, match="finite"):
        paired_rows_test(SentenceBLEU(), rows, rows * np.nan)
    with pytest.raises(TypeError, match="should be a metric"):
        paired_test(sample.hypotheses, sample.worse, [sample.references])
    monkeypatch.setenv("SACREBLEU_SEED", "soon")
    with pytest.raises(ValueError, match="SACREBLEU_SEED"):
        paired_rows_test(SentenceBLEU(), rows, rows)


@TESTS
def test_memory_is_far_below_samples_times_segments(test_type):
    rows = np.stack([mean_rows(s) for s in np.random.default_rng(0).random((2, 50_000))])
    metric = SentenceBLEU()
    tracemalloc.start()
    paired_results(metric, rows, test_type, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


@pytest.mark.parametrize("test_type", ["ar", "bs"])
def test_blank_lines_do_not_change_a_paired_test(sample, test_type):
    def compare(*texts):
        return paired_test(ROUGEL(), texts[0], texts[1], [texts[2]], test_type=test_type)

    sides = sample.worse, sample.hypotheses, sample.references
    assert compare(*(["", *side, ""] for side in sides)) == compare(*sides)
