"""The short cuts of the vector metrics change no score: the table of tokens, grids, and chrF."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sacrebleu

from vecmetric import VecDistanceMetric, VecMLPMetric
from vecmetric.backends.table import TableBackend
from vecmetric.core.prepared_metric import Pairs
from vecmetric.metrics.vector import token_table
from vecmetric.text.typography import normalize

ODD = ["", "Take 5 mg, not <b>7</b>.", "an unknown \U00010000 sign", "我很高兴。", "go on go on"]
both = pytest.mark.parametrize("kind", [VecDistanceMetric, VecMLPMetric])


class Untabled(TableBackend):
    """A subclass may change the vectors, so it is asked for those of each text."""


@pytest.fixture(scope="module")
def texts(sample):
    return sample.hypotheses[:20] + ODD, [sample.references[:20] + ODD[::-1]]


@both
def test_the_table_gives_the_backends_own_scores(kind, texts):
    metric, plain = kind(), kind(Untabled())
    assert metric._tools().table and not plain._tools().table
    np.testing.assert_allclose(metric.statistics(*texts), plain.statistics(*texts), atol=1e-3)


@both
def test_threads_can_share_a_table_that_keeps_filling_up(kind, texts, monkeypatch):
    expected = kind().segment_scores(*texts).tolist()
    monkeypatch.setattr(token_table, "_TABLE_BYTES", 50_000)
    metric = kind(references=texts[1])
    assert metric.segment_scores(texts[0]).tolist() == expected
    with ThreadPoolExecutor(4) as pool:
        scores = pool.map(metric.sentence_score, texts[0], ([text] for text in texts[1][0]))
    assert [score.score for score in scores] == expected
    assert metric.segment_scores(texts[0]).tolist() == expected  # Its references' table is gone.


@both
def test_an_interruption_leaves_no_half_made_row(kind, texts, monkeypatch):
    metric = kind()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(metric._tools().scorer, "encode_rows", lambda *_: sys.exit())
        metric.segment_scores(*texts)
    metric.sentence_score("other words", ["come first"])
    assert (metric.segment_scores(*texts) == kind().segment_scores(*texts)).all()


@both
def test_the_table_is_not_pickled(kind, texts):
    metric = kind()
    scores, pickled = metric.segment_scores(*texts), pickle.dumps(metric)
    assert len(pickled) < 5000
    assert (pickle.loads(pickled).segment_scores(*texts) == scores).all()


@both
def test_a_paragraph_has_one_score_however_its_similarities_are_found(kind, sample):
    metric, own, theirs = kind(), " ".join(sample.hypotheses[:12]), " ".join(sample.references[:12])
    among_sentences = metric.segment_scores([own, *"abcdefgh"], [[theirs, *"abcdefgh"]])[0]
    among_its_like = metric.segment_scores([own] * 16, [[theirs] * 16])[0]
    assert metric.sentence_score(own, [theirs]).score == pytest.approx(among_sentences, abs=1e-9)
    assert among_its_like == pytest.approx(among_sentences, abs=1e-9)


@both
def test_a_grid_has_the_scores_of_its_pairs(kind, texts):
    metric, hypotheses, references = kind(), texts[0][10:], texts[1][0][12:]
    expected = [[metric.sentence_score(h, [r]).score for r in references] for h in hypotheses]
    np.testing.assert_allclose(metric.pairwise_scores(hypotheses, references), expected, atol=1e-9)


def test_the_head_reads_sacrebleus_chrf(texts):
    spaces = "a".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1))))
    everything = [*texts[0], spaces, "a b " * 2000, *texts[1][0], "a " * 3000, "ab"]
    metric, (left, right) = VecMLPMetric(), np.arange(len(everything)).reshape(2, -1)
    prepared = metric.prepare(everything, None)
    normal, chrf = list(map(normalize, everything)), sacrebleu.CHRF().sentence_score
    expected = [chrf(normal[i], [normal[j]]).score for i, j in zip(left, right, strict=True)]
    found = metric._overlap(Pairs(prepared, prepared, left, right))
    assert (100 * found).tolist() == pytest.approx(expected)
