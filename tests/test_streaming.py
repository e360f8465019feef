import pytest

from vecmetric import BLEU, CHRF, streaming
from vecmetric.metrics import SentenceBLEU


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(streaming, "block_size", lambda metrics: 1500)


def test_scores_and_signatures_equal_the_whole_corpus(sample):
    # Only the first block has two references, so no single block sees that their number varies.
    second = [text if i < 4 else None for i, text in enumerate(sample.worse)]
    metrics = [BLEU(), SentenceBLEU()]
    streams = [iter(sample.references), iter(second)]
    scores = streaming.corpus_scores(metrics, iter(sample.hypotheses), streams)
    for metric, score in zip(metrics, scores, strict=True):
        signature = str(metric.get_signature())
        whole = metric.corpus_score(sample.hypotheses, [sample.references, second])
        assert score.format(8) == whole.format(8)
        assert signature == str(metric.get_signature()) and "nrefs:var" in signature


def test_segment_scores_keep_their_order(sample):
    scores = streaming.segment_scores(CHRF(), iter(sample.worse), [iter(sample.references)])
    assert list(scores) == CHRF().segment_scores(sample.worse, [sample.references]).tolist()


@pytest.mark.parametrize(
    ("hypotheses", "references", "error", "cause"),
    [
        (["a"] * 90, [["a"] * 40], ValueError, r"hypotheses has 90 .* references\[0\] has 40"),
        (["a", "b"], ["a", "b"], TypeError, r"\[stream\]\[segment\]"),
        ("ab", [["a", "b"]], TypeError, "hypotheses should be an iterable"),
        ([], [[]], ValueError, "nothing to score"),
        (["a"] * 12 + [None], [["a"] * 13], TypeError, r"\(segment 1\).*from segment 13"),
    ],
)
def test_wrong_shapes_raise(hypotheses, references, error, cause):
    with pytest.raises(error, match=cause):
        streaming.corpus_scores([CHRF()], hypotheses, references)
