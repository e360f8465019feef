"""What a new metric gets from the base classes."""

import re
from pathlib import Path

import numpy as np
import pytest

from vecmetric import FunctionMetric, MeanMetric, PreparedMetric, mbr, mean_rows
from vecmetric.core.blocks import cut

A, B, SOURCES = ["a", "aa"], ["aaa", "aaaa"], ["s" * 10, "s" * 20]
REFERENCES = [["r" * 100, "r" * 200]]


class Lengths(PreparedMetric, MeanMetric):
    """The sum of the lengths of all that it reads, so a score shows which texts met."""

    key = title = "lengths"
    source_use = "read when given"

    def __init__(self, needs_references=True, **texts):
        self.needs_references, self.seen = needs_references, []
        super().__init__(**texts)

    def prepare(self, texts, sources):
        self.seen += texts
        return np.array([len(text) for text in texts]) + (list(map(len, sources)) if sources else 0)

    def pair_rows(self, pairs):
        total = pairs.hypotheses[pairs.left]
        if pairs.references is not None:
            total += pairs.references[pairs.right]
        if pairs.sources is not None:
            total += pairs.sources[pairs.segment]
        return mean_rows(total)


def test_the_example_in_the_architecture_page_runs():
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    metric = names["NumbersKept"]()
    assert metric.sentence_score("platform 9", None, source="Gleis 7").score == 0
    with pytest.raises(ValueError, match="sources="):
        metric.corpus_score(["platform 9"], None)


@pytest.mark.parametrize("needs_references", [True, False])
def test_cached_references_and_sources_are_prepared_once(needs_references):
    metric = Lengths(needs_references, references=REFERENCES, sources=SOURCES)
    expected = [111, 222] if needs_references else [11, 22]
    assert metric.segment_scores(A, None).tolist() == expected
    metric.seen.clear()
    metric.system_statistics([A, B], None)
    assert metric.seen == A + B
    assert metric.segment_scores(A, None, sources=["", ""]).tolist() == [
        expected[0] - 10,
        expected[1] - 20,
    ]


def test_systems_and_candidates_share_what_is_prepared():
    metric = Lengths()
    metric.system_statistics([A, B], REFERENCES, sources=SOURCES)
    assert sorted(metric.seen) == sorted(A + B + SOURCES + REFERENCES[0])
    for metric, expected in [(Lengths(), [12.5, 13.5]), (Lengths(False), [11, 12])]:
        assert mbr.expected_scores(metric, A * 2, source=SOURCES[0]).tolist() == expected * 2
        assert sorted(metric.seen) == [*A, SOURCES[0]]


def test_equal_texts_tie_though_their_scores_differ():
    noise = iter(range(100))
    metric = FunctionMetric(lambda hypotheses, *_: [next(noise) for _ in hypotheses])
    assert metric.compare(iter(["a", "b"]), ("a", "c"), REFERENCES).tolist() == [0, -1]


def test_a_text_can_be_prepared_with_its_source():
    metric = Lengths()
    metric.prepares_with_source = True
    assert metric.segment_scores(A, REFERENCES, sources=SOURCES).tolist() == [121, 242]
    assert metric.sentence_score("a", ["r", "rr"], source=SOURCES[0]).score == 23
    assert not set(SOURCES) & set(metric.seen)


def test_several_references_can_be_averaged():
    class Averaged(Lengths):
        def multi_reference_rows(self, pairs, starts):
            return np.add.reduceat(self.pair_rows(pairs), starts) / np.bincount(pairs.left)[:, None]

    streams = [*REFERENCES, ["r" * 300, None]]
    assert Lengths().segment_scores(A, streams, sources=SOURCES).tolist() == [311, 222]
    assert Averaged().segment_scores(A, streams, sources=SOURCES).tolist() == [211, 222]


def test_a_blank_segment_has_a_row_of_zeros():
    assert Lengths().statistics(["", ""], [[" ", "r"]]).tolist() == [[0, 0], [1, 1]]
    assert Lengths(False).statistics(["", ""], sources=[" ", "s"]).tolist() == [[0, 0], [1, 1]]


def test_blocks_cover_every_item_and_are_about_the_size():
    rng = np.random.default_rng(0)
    for count in (1, 2, 50, 999):
        sizes = rng.integers(1, 60, count)
        bounds = cut(sizes.cumsum(), 100)
        assert [i for start, stop in bounds for i in range(start, stop)] == list(range(count))
        assert all(0 < sizes[start:stop].sum() < 160 for start, stop in bounds)
