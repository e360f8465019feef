"""`FunctionMetric` in every tool: with and without references, and with lower as better."""

import json
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import vecmetric
from tests.commands import write_lines
from tests.functions import length_gap
from vecmetric import FunctionMetric, Validator, mbr, metrics, streaming
from vecmetric.cli import main
from vecmetric.io.judgments import Rankings
from vecmetric.report import render_report

pytestmark = pytest.mark.filterwarnings("ignore:the length ratio")


@pytest.fixture(params=[True, False], ids=["references", "no references"])
def case(request, sample):
    flat = sample.references if request.param else None
    scores = length_gap(sample.hypotheses, flat, sample.sources)
    return SimpleNamespace(
        metric=FunctionMetric(length_gap, "gap", False, request.param),
        flat=flat,
        references=flat and [flat],
        scores=scores,
        mean=pytest.approx(np.mean(scores)),
    )


def test_calls(case, sample):
    metric, sources = case.metric, sample.sources
    score = metric.corpus_score(sample.hypotheses, case.references, 20, sources=sources)
    assert (score.name, score.score) == ("gap", case.mean)
    assert {f"nrefs:{int(metric.needs_references)}", "src:yes"} <= set(
        str(metric.get_signature()).split("|")
    )
    first = case.flat and case.flat[:1]
    assert (
        metric.sentence_score(sample.hypotheses[0], first, source=sources[0]).score
        == case.scores[0]
    )
    longer = [text + "!" * 999 for text in sample.hypotheses]
    assert (metric.compare(sample.hypotheses, longer, case.references, sources=sources) == 1).all()
    for kind in ("ar", "bs"):
        found = vecmetric.paired_test(
            metric, sample.hypotheses, longer, case.references, sources=sources, test_type=kind
        )
        assert found.baseline == case.mean and found.p_value < 0.01
    metric.corpus_score(sample.hypotheses, case.references)
    assert "src" not in str(metric.get_signature())


def test_the_lowest_of_several_references_counts():
    metric = FunctionMetric(length_gap, higher_is_better=False)
    assert metric.segment_scores(["a", "a"], [["aaaa", "aaa"], ["aa", None]]).tolist() == [1, 2]
    assert metric.name == "length_gap"


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([1], "1 scores for 2"),
        ([1, np.nan], "nan for the hypothesis 'b'"),
        ([np.inf, 1], "inf for"),
        ([None, 1], "None for"),
        (["1", "2"], "'1' for"),
        (np.ones((2, 1)), r"\[1.0\] for"),
        (0.5, "one number for each"),
        (None, "one number for each"),
    ],
)
def test_bad_results_are_refused(returned, message):
    with pytest.raises((TypeError, ValueError), match=message):
        FunctionMetric(lambda *_: returned).corpus_score(["a", "b"], [["a", "b"]])


def test_validator_and_streaming(case, sample, monkeypatch):
    validator = Validator([case.metric], case.references, sample.sources)
    validator([text + "!" * 999 for text in sample.hypotheses])
    validator.update(sample.hypotheses[::-1], range(len(case.scores))[::-1])
    assert validator.compute()["gap"] == case.mean
    assert validator.significantly_better() and "src:yes" in validator.signatures["gap"]
    Validator([case.metric], case.references, sample.sources).load_state_dict(
        validator.state_dict()
    )
    with pytest.raises(ValueError, match="bleu needs references"):
        Validator(["bleu", case.metric], None, sample.sources)

    monkeypatch.setattr(streaming, "block_size", lambda metrics: 500)
    texts = iter(sample.hypotheses), case.references
    (score,) = streaming.corpus_scores([case.metric], *texts, sources=iter(sample.sources))
    assert score.score == case.mean and "src:yes" in str(case.metric.get_signature())


def test_mbr(case):
    candidates = [["a", "aaaa", "aaaaa", "a" * 9, "aaa"]]
    (choice,) = mbr.select(case.metric, candidates, sources=["s" * 9])
    assert choice.text == "a" * 9
    if case.flat:
        assert next(mbr.select(case.metric, candidates)).text == "aaaa"


def test_correlate(case, sample, tmp_path):
    columns = {"hyp": sample.hypotheses, "src": sample.sources, "score": [-s for s in case.scores]}
    columns |= {"ref": case.flat} if case.flat else {}
    rows = [columns, *zip(*columns.values(), strict=True)]
    write_lines(tmp_path / "scores.tsv", ["\t".join(map(str, row)) for row in rows])
    found = vecmetric.correlate(case.metric, tmp_path / "scores.tsv", resamples=0).rows
    assert found[0].statistics["pearson"].value == pytest.approx(1)
    assert len(found) == (3 if case.flat else 1)

    longer = [text + "!" * 999 for text in sample.hypotheses]
    ranked = Rankings(sample.hypotheses, longer, case.flat, np.ones(len(longer)), sample.sources)
    assert (
        vecmetric.correlate(case.metric, ranked, resamples=0).rows[0].statistics["tau"].value == 1
    )


def test_report(case, sample):
    systems = {"a": sample.hypotheses, "b": sample.worse}
    page = render_report([case.metric], systems, case.references, sources=sample.sources)
    assert json.dumps(list(map(float, case.scores)), separators=(",", ":")) in page
    assert ("best sentBLEU" in page) == bool(case.flat)


def test_as_a_voter(case, sample):
    vote = vecmetric.BleuMeteorRougeVote(metrics=["rougel", case.metric])
    texts = sample.hypotheses, sample.worse, sample.references
    vote.fit(Rankings(*texts, np.ones(len(case.scores)), sample.sources))
    score = vote.corpus_score(sample.hypotheses, [sample.references], sources=sample.sources)
    assert score.votes["gap"] == pytest.approx(100 - np.minimum(case.scores, 100).mean())


def test_adapters(case, sample):
    import transformers

    from tests.programs.tiny_t5 import word_tokenizer
    from vecmetric.integrations.huggingface import ComputeMetrics
    from vecmetric.integrations.lightning import TranslationScore
    from vecmetric.integrations.trl import Reward

    columns = {"source": sample.sources} | ({"reference": case.flat} if case.flat else {})
    rewards = Reward(case.metric)(sample.hypotheses, **columns)
    assert rewards == pytest.approx([1 - score / 100 for score in case.scores])

    lightning = TranslationScore(case.metric)
    lightning.update(sample.hypotheses, case.flat, sample.sources)
    assert float(lightning.compute()) == case.mean and not lightning.higher_is_better

    tokenizer = word_tokenizer(sample)
    ids = [
        tokenizer(texts, padding=True, return_tensors="np")["input_ids"]
        for texts in (sample.hypotheses, sample.references)
    ]
    decoded = [text.strip() for text in tokenizer.batch_decode(ids[0], skip_special_tokens=True)]
    compute = ComputeMetrics(case.metric, tokenizer, case.flat, sample.sources)
    expected = np.mean(length_gap(decoded, case.flat, sample.sources))
    assert compute(transformers.EvalPrediction(*ids))["gap"] == pytest.approx(expected)


def test_commands(case, sample, monkeypatch, capsys, tmp_path):
    from vecmetric.cli import options
    from vecmetric.integrations import marian

    class Gap(FunctionMetric):
        needs_references = case.metric.needs_references

        def __init__(self, trg_lang):
            super().__init__(length_gap, "gap", False, self.needs_references)

    monkeypatch.setitem(sys.modules, "vecmetric.metrics.gap", SimpleNamespace(Gap=Gap))
    monkeypatch.setitem(metrics._CLASSES, "gap", ("gap", "Gap"))
    monkeypatch.setattr(options, "KEYS", ("gap", "bleu"))
    monkeypatch.chdir(sample.folder)
    given = [*(["ref.en"] if case.flat else []), "-m", "gap", "--source", "src.de"]

    def printed(command, *arguments):
        command(list(map(str, arguments)))
        return capsys.readouterr().out

    run = partial(printed, main)
    assert float(run(*given, "-i", "system-a.en", "-b", "-w", 8)) == case.mean
    lines = run(*given, "-i", "system-a.en", "-b", "-sl").split()
    assert list(map(float, lines)) == case.scores
    assert round(np.mean(case.scores), 4) == -float(printed(marian.main, *given, "system-a.en"))
    chosen = run("mbr", "system-a.en", "src.de", "-m", "gap", "--source", "src.de")
    assert list(map(len, chosen.splitlines())) == list(map(len, sample.sources))
    if not case.flat:
        run("report", *given, "-i", "system-a.en", "system-b.en", "-o", tmp_path / "page.html")
        assert "nrefs:0" in (tmp_path / "page.html").read_text(encoding="utf-8")
        with pytest.raises(SystemExit):
            run("-m", "bleu", "--source", "src.de", "-i", "system-a.en")
        assert "no references" in capsys.readouterr().err
