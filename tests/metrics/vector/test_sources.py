"""The shipped `accurate` model with sources: beside a reference, and alone as `qe`."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import vecmetric
from vecmetric import Validator, VecMLPMetric, VecQEMetric, mbr, streaming
from vecmetric.cli import main

QUICK = {"epochs": 1, "validation": 0, "progress": False}


@pytest.fixture(scope="module")
def qe():
    return VecQEMetric()


@pytest.fixture(scope="module")
def scores(qe, sample):
    return qe.segment_scores(sample.hypotheses, None, sources=sample.sources)


def test_mlp_reads_sources_when_given_and_says_so(sample):
    metric, arguments = VecMLPMetric("accurate"), (sample.worse[:3], [sample.references[:3]])
    plain = metric.segment_scores(*arguments)
    assert "src:" not in str(metric.get_signature())
    read = metric.segment_scores(*arguments, sources=[*sample.sources[:2], ""])
    assert "src:yes" in str(metric.get_signature())
    assert (read[:2] != plain[:2]).all() and read[2] == pytest.approx(plain[2], abs=0.01)
    copy = metric.sentence_score(sample.worse[0], [sample.worse[0]], source=sample.sources[0])
    assert copy.score == 100


def test_a_good_translation_beats_a_worse_one_the_source_and_another_line(qe, scores, sample):
    assert scores.mean() > 60
    assert qe.corpus_score(sample.worse, None, sources=sample.sources).score < scores.mean()
    for useless in (sample.sources, sample.hypotheses[::-1]):
        found = qe.segment_scores(useless, None, sources=sample.sources)
        assert (found < scores).all() and found.mean() < 15


def test_qe_needs_sources_and_the_accurate_backend(qe):
    with pytest.raises(ValueError, match="sources="):
        qe.corpus_score(["a"], [["a"]])
    with pytest.raises(ValueError, match="only the backend 'accurate'"):
        VecQEMetric("fast")


def test_blank_texts(qe, scores, sample):
    hypotheses, sources = (
        ["", "text", "", sample.hypotheses[0]],
        ["Text", "", "", sample.sources[0]],
    )
    assert qe.segment_scores(hypotheses, None, sources=sources)[:3].tolist() == [0, 0, 0]
    mean = qe.corpus_score(hypotheses, None, sources=sources).score
    assert mean == pytest.approx(scores[0] / 3, abs=0.01)


def test_every_interface_gives_the_same_scores(qe, scores, sample, capsys):
    hypotheses, sources = sample.hypotheses, sample.sources
    mean, first = (pytest.approx(value, abs=0.01) for value in (scores.mean(), scores[0]))
    assert qe.sentence_score(hypotheses[0], None, source=sources[0]).score == first
    assert qe.explain(hypotheses[0], source=sources[0]).score == first
    assert len(pickled := pickle.dumps(qe)) < 20_000
    assert pickle.loads(pickled).corpus_score(hypotheses, None, sources=sources).score == mean
    assert Validator([qe], None, sources=sources)(hypotheses)["qe"] == mean
    assert (
        streaming.corpus_scores([qe], iter(hypotheses), None, sources=iter(sources))[0].score
        == mean
    )
    (choice,) = mbr.select(qe, [[hypotheses[1], hypotheses[0], sources[0]]], sources=sources[:1])
    assert (choice.candidate, choice.score) == (1, first)
    files = [str(sample.folder / name) for name in ("system-a.en", "src.de")]
    main(["-i", files[0], "--source", files[1], "-m", "qe", "-w", "4"])
    assert json.loads(capsys.readouterr().out)["score"] == mean


def test_qe_trains_on_judgments_with_no_reference(scores, sample, tmp_path):
    judged = replace(vecmetric.read_judgments(sample.folder / "scores.tsv"), references=None)
    trained = VecQEMetric().fit(judged.take(range(6)), **QUICK)
    trained.save(tmp_path)
    found = trained.segment_scores(sample.hypotheses[:2], None, sources=sample.sources[:2])
    loaded = vecmetric.load(tmp_path)
    again = loaded.segment_scores(sample.hypotheses[:2], None, sources=sample.sources[:2])
    assert isinstance(loaded, VecQEMetric) and loaded.name == trained.name != "VecQE"
    assert again.tolist() == found.tolist() and 0 < np.abs(found - scores[:2]).max() < 30
