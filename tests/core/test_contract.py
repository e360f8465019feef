"""What every metric promises. A metric in `vecmetric.metrics.KEYS` is picked up by itself."""

import json
import logging
import multiprocessing
import pickle
import random
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sacrebleu.metrics.base import Metric, Score
from sacrebleu.significance import PairedTest

import vecmetric
from tests.functions import shared_words
from tests.keys import KEYS
from vecmetric import streaming
from vecmetric.metrics import make_metric

SACREBLEU = ("bleu", "chrf", "chrf++", "ter")
VARIANTS = {
    **{key: (key, {}) for key in KEYS},
    "function": (None, {"function": shared_words}),
    "vec-accurate": ("vec", {"backend": "accurate"}),
    "vec-max": ("vec", {"pooling": "max"}),
    "vec-mahalanobis": ("vec", {"pooling": "mean", "distance": "mahalanobis"}),
    "vec-align-l1": ("vec", {"distance": "l1"}),
    "mlp-accurate": ("mlp", {"backend": "accurate"}),
}
TRAINED = {
    "vec-mapped": ("vec", {"mapped": True}),
    "mlp-multiply": ("mlp", {"head": "multiply"}),
    "mlp-pair": ("mlp", {"head": "pair", "classes": 3}),
}
OURS = [name for name in VARIANTS if name not in (*SACREBLEU, "sentbleu")]
MAIN = ["vec", "mlp", "vote", "vec-accurate", "mlp-accurate"]


@pytest.fixture(scope="module")
def build(sample):
    def build(name, **options):
        key, arguments = {**VARIANTS, **TRAINED}[name]
        if key == "bleu":
            options["effective_order"] = True
        make = partial(make_metric, key) if key else vecmetric.FunctionMetric
        metric = make(**arguments, **options)
        if name in TRAINED:
            judged = vecmetric.read_judgments(sample.folder / "rankings.tsv")
            metric.fit(judged, epochs=2, progress=False)
        return metric

    return build


@pytest.fixture(scope="module", params=[*VARIANTS, *TRAINED])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def metric(build, name):
    return build(name)


def close(metric, expected):
    return pytest.approx(expected, abs=0.01 if hasattr(metric, "backend") else 1e-9)


def test_scores_are_python_floats_in_range(metric, sample):
    assert isinstance(metric, Metric)
    for score in (
        metric.sentence_score(sample.worse[0], [sample.references[0]]),
        metric.corpus_score(hypotheses=sample.hypotheses, references=[sample.references]),
    ):
        assert isinstance(score, Score)
        assert type(score.score) is float
        assert 0 <= score.score <= 100


def test_odd_text_scores(metric):
    texts = [
        "\u200b",
        "\ud800",
        "\x00",
        "😀 🙃",
        "</s> <unk>",
        "a\nb",
        "e\u0301",
        "…",
        "שלום",
        "a" * 900,
    ]
    scores = metric.pairwise_scores(texts, texts)
    assert np.isfinite(scores).all()
    assert scores.min() >= 0
    assert scores.max() <= 100 + 1e-9 or not metric.higher_is_better


def test_a_blank_hypothesis_stays_and_scores_worst(metric, sample):
    scores = metric.segment_scores(["", " \t", sample.hypotheses[2]], [sample.references[:3]])
    assert scores[:2].tolist() == [0 if metric.higher_is_better else 100] * 2
    assert metric.compare([""], [sample.hypotheses[0]], [sample.references[:1]]).tolist() == [-1]


def test_a_segment_that_is_blank_on_every_side_counts_for_nothing(metric, name, sample):
    hypotheses, references = (["", *texts, " "] for texts in (sample.worse, sample.references))
    clean = metric.corpus_score(sample.worse, [sample.references], n_bootstrap=50)
    padded = metric.corpus_score(hypotheses, [references], n_bootstrap=50)
    assert padded.score == close(metric, clean.score)
    (streamed,) = streaming.corpus_scores([metric], iter(hypotheses), [iter(references)])
    assert streamed.score == close(metric, clean.score)
    assert metric.segment_scores(hypotheses, [references])[[0, -1]].tolist() == [0, 0]
    assert metric.corpus_score([""], [[""], [" "]], n_bootstrap=5).score == 0
    if name not in SACREBLEU:  # These resample as sacreBLEU does.
        assert padded._ci == close(metric, clean._ci)
        # Text against a blank reference is still an error.
        assert metric.corpus_score(["a", *hypotheses[1:]], [references]).score < clean.score


def test_resamples_of_blank_segments_alone_have_a_score(metric, sample):
    first, second, references = (
        [texts[0], ""] for texts in (sample.hypotheses, sample.worse, sample.references)
    )
    for kind in ("bs", "ar"):
        ours = vecmetric.paired_test(
            metric, first, second, [references], test_type=kind, n_samples=50
        )
        assert 0 < ours.p_value <= 1
    test = PairedTest([("a", first), ("b", second)], {"m": metric}, [references], "bs", 50)
    _, (_, result) = test()[1].values()
    assert np.isfinite([result.mean, result.ci]).all()


@pytest.mark.parametrize("variant", [*OURS, "vec-mapped"])
def test_a_copy_scores_100(build, variant, sample):
    texts = [*sample.references, "привет мир", "我今天很高兴", "go go go go", "a"]
    scores = build(variant).segment_scores(texts, [texts])
    if variant == "meteor":  # Its penalty for one chunk is part of its definition.
        assert scores[: len(sample.references)].min() > 99.8
    else:
        assert scores.tolist() == [100] * len(texts)


@pytest.mark.parametrize("variant", MAIN)
def test_the_main_classes_tell_good_from_bad(build, variant, sample):
    metric, references = build(variant), sample.references

    def mean(hypotheses):
        return metric.corpus_score(hypotheses, [references]).score

    reversed_words = [" ".join(text.split()[::-1]) for text in references]
    assert mean(references[::-1]) < 12
    assert mean(reversed_words) < 90
    assert mean(sample.worse) < mean(sample.hypotheses)
    if not variant.startswith("vec"):  # Multilingual vectors alone cannot tell the language.
        assert (metric.compare(sample.hypotheses, sample.sources, [references]) == 1).all()


@pytest.mark.parametrize("variant", [name for name in OURS if name != "function"])
def test_unicode_and_long_text(build, variant):
    metric = build(variant)

    def score(hypothesis, reference):
        return metric.sentence_score(hypothesis, [reference]).score

    text = "un café très réussi"
    assert score(unicodedata.normalize("NFD", text), text) == close(metric, score(text, text))
    assert 0 < score("我今天很高兴", "我今天很开心") < 100
    start = "the word " * 300
    assert score(start + "and a dog", start + "and a dog") > score(
        start + "or 7", start + "and a dog"
    )


def test_a_score_does_not_depend_on_its_batch(metric, sample, monkeypatch):
    pairs = list(zip(sample.hypotheses + sample.worse, sample.references * 2, strict=True))
    alone = [metric.sentence_score(h, [r]).score for h, r in pairs]
    order = np.random.default_rng(0).integers(len(pairs), size=700)
    hypotheses, references = zip(*(pairs[i] for i in order), strict=True)
    for threads in ("1", "3"):
        monkeypatch.setenv("VECMETRIC_THREADS", threads)
        together = metric.segment_scores(hypotheses, [references])
        assert together == close(metric, np.take(alone, order))


def test_rows_add_up(metric, sample):
    halves = [
        metric.statistics(sample.worse[part], [sample.references[part]]).sum(axis=0)
        for part in (slice(5), slice(5, None))
    ]
    whole = metric.corpus_score(sample.worse, [sample.references]).score
    assert metric.score_total(sum(halves)).score == close(metric, whole)


def test_several_references(metric, name, sample):
    streams = [sample.references, sample.hypotheses]
    both = metric.segment_scores(sample.worse, streams)
    each = [metric.segment_scores(sample.worse, [stream]) for stream in streams]
    assert metric.segment_scores(sample.worse, streams[::-1]) == close(metric, both)
    for missing in (None, np.nan, pd.NA):
        absent = pd.Series([missing] * len(both))
        assert metric.segment_scores(sample.worse, [absent, streams[0]]) == close(metric, each[0])
        alone = metric.sentence_score(sample.worse[0], [missing, streams[0][0]])
        assert alone.score == close(metric, each[0][0])
    if name not in (*SACREBLEU, "sentbleu"):
        assert both == close(metric, np.maximum(*each))
        blank = [""] * len(both)
        assert metric.segment_scores(sample.worse, [blank, streams[0]]) == close(metric, each[0])


def test_compare_is_antisymmetric(metric, sample):
    a, b, references = sample.hypotheses, sample.worse, [sample.references]
    assert (metric.compare(a, b, references) == -metric.compare(b, a, references)).all()
    assert not metric.compare(a, a[:6] + b[6:], references)[:6].any()
    assert set(metric.compare(a, b, references).tolist()) <= {-1, 0, 1}


def test_pairwise_scores_are_sentence_scores(metric, sample):
    hypotheses = [*sample.worse[:2], "", sample.worse[0]]
    references = [*sample.references[:2], sample.worse[1]]
    expected = [[metric.sentence_score(h, [r]).score for r in references] for h in hypotheses]
    assert metric.pairwise_scores(hypotheses, references) == close(metric, np.array(expected))


def test_cached_references_and_other_containers(build, name, metric, sample):
    expected = metric.corpus_score(sample.worse, [sample.references]).score
    cached = build(name, references=[sample.references], trg_lang="en")
    for _ in range(2):
        assert cached.corpus_score(sample.worse, None).score == close(metric, expected)
    with pytest.raises(ValueError, match=r"13 .* 12"):
        cached.corpus_score([*sample.worse, "more"], None)
    for kind in (tuple, np.array, pd.Series):
        score = metric.corpus_score(kind(sample.worse), [kind(sample.references)])
        assert score.score == close(metric, expected)


def test_wrong_shapes_raise(metric):
    with pytest.raises(ValueError, match=r"\(3,\).*\(3, 1\).*transpose"):
        metric.corpus_score(["a", "b", "c"], [["a"], ["b"], ["c"]])
    for hypotheses, references in [(["a"], ["a"]), ("a", [["a"]]), ([None], [["a"]])]:
        with pytest.raises(TypeError):
            metric.corpus_score(hypotheses, references)
    with pytest.raises(ValueError, match="limit"):
        metric.sentence_score("a" * (metric.max_characters + 1), ["a"])


def test_inside_sacrebleus_tests_and_formats(metric, sample):
    systems = [("a", sample.hypotheses), ("b", sample.worse)]
    for kind in ("bs", "ar"):
        test = PairedTest(systems, {"m": metric}, [sample.references], kind, n_samples=50)
        _, results = test()
        _, (_, (_, second)) = results.items()
        assert second.score == close(
            metric, metric.corpus_score(sample.worse, [sample.references]).score
        )
        assert 0 < second.p_value <= 1
    score = metric.corpus_score(sample.hypotheses, [sample.references], n_bootstrap=200)
    signature = metric.get_signature()
    printed = json.loads(score.format(signature=str(signature), is_json=True))
    assert abs(printed["confidence_mean"] - score.score) <= printed["confidence_var"] + 0.01
    assert (printed["name"], printed["bs"], printed["nrefs"]) == (score.name, "200", "1")
    assert signature.format(short=True).startswith("#:1")


def test_configurations_have_their_own_names_and_signatures(build, sample):
    metrics = [build(name) for name in (*VARIANTS, *TRAINED)]
    names = {metric.sentence_score("a b", ["a c"]).name for metric in metrics}
    assert len(names) == len({str(metric.get_signature()) for metric in metrics}) == len(metrics)


def test_scoring_changes_nothing_around_it(build, name, metric, sample, capsys):
    def state():
        draws = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return draws, torch.get_num_threads(), torch.is_grad_enabled(), list(logging.root.handlers)

    expected, before = metric.segment_scores(sample.worse, [sample.references]), state()
    with torch.autocast("cpu", torch.bfloat16):
        assert build(name).segment_scores(sample.worse, [sample.references]) == close(
            metric, expected
        )
        assert torch.is_autocast_enabled("cpu")
    assert state() == before
    assert capsys.readouterr().out == ""


def test_pickles_threads_and_fork(metric, name, sample):
    arguments = (sample.worse * 40, [sample.references * 40])
    expected = close(metric, metric.segment_scores(*arguments))
    pickled = pickle.dumps(metric)
    assert len(pickled) < 20_000 or name in TRAINED
    assert pickle.loads(pickled).segment_scores(*arguments) == expected
    with ThreadPoolExecutor(3) as pool:
        assert (
            list(pool.map(lambda _: metric.segment_scores(*arguments), range(3))) == [expected] * 3
        )
        with multiprocessing.get_context("fork").Pool(1) as child:
            assert child.apply_async(metric.segment_scores, arguments).get(120) == expected


def test_spawn(build, sample):
    arguments = (sample.worse, [sample.references])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for metric in map(build, (*VARIANTS, *TRAINED)):
            expected = close(metric, metric.segment_scores(*arguments))
            assert pool.apply_async(metric.segment_scores, arguments).get(300) == expected


@pytest.mark.parametrize(
    "code, absent",
    [
        ("", "torch gensim numba numpy sacrebleu"),
        ("vecmetric.VecMLPMetric().sentence_score('a', ['b'])", "torch gensim transformers"),
        ("vecmetric.BleuMeteorRougeVote().sentence_score('a', ['b'])", "torch sklearn"),
    ],
)
def test_heavy_libraries_are_imported_only_when_chosen(code, absent):
    program = f"import sys, vecmetric\n{code}\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert not set(absent.split()) & set(loaded.stdout.decode().split())
