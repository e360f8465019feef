import json
from itertools import count, islice

import numpy as np
import pytest
import sacrebleu

from tests.commands import output, refusal, write_lines
from tests.keys import KEYS
from vecmetric import BLEU, CHRF, TER, mbr
from vecmetric.metrics import make_metric


@pytest.fixture(scope="module")
def candidates(sample):
    sides = sample.worse, sample.hypotheses, sample.references, sample.sources
    return [list(group) for group in zip(*sides, strict=True)][:8]


@pytest.fixture
def folder(tmp_path, candidates):
    write_lines(tmp_path / "all", (text for group in candidates for text in group))
    for index, texts in enumerate(zip(*candidates, strict=True)):
        write_lines(tmp_path / f"system{index}", texts)
    (tmp_path / "empty").touch()
    return tmp_path


@pytest.mark.parametrize("key", KEYS)
def test_choice_has_the_best_mean_sentence_score(candidates, key):
    metric = make_metric(key, **({"effective_order": True} if key == "bleu" else {}))
    for texts, choice in zip(candidates, mbr.select(metric, candidates), strict=True):
        means = [np.mean([metric.sentence_score(h, [r]).score for r in texts]) for h in texts]
        best = min(means) if key == "ter" else max(means)
        assert (choice.score, means[choice.candidate]) == pytest.approx((best, best), abs=0.01)
        assert choice.text == texts[choice.candidate]


@pytest.mark.parametrize("kind", [CHRF, TER])
def test_repeats_count_blanks_lose_and_the_earliest_wins_a_tie(kind):
    groups = [["", "a dog ran", "the cat sat", "the cat sat"], ["only"], ("a b", "c d")]
    assert [choice.candidate for choice in mbr.select(kind(), groups)] == [2, 0, 0]


def test_a_blank_never_wins_over_text():
    groups = [["the cat sat down", "", "one dog ran"], [" ", "", "", "a"], ["", " "]]
    for kind in (TER, CHRF):
        chosen = [choice.text for choice in mbr.select(kind(), groups)]
        assert chosen[0].strip() and chosen[1:] == ["a", ""]


def test_bleu_tells_short_candidates_apart():
    assert next(mbr.select(BLEU(), [["Hallo", "Guten Tag", "Guten Tag"]])).text == "Guten Tag"


def test_many_candidates_go_in_parts(sample, monkeypatch):
    whole = CHRF().pairwise_scores(sample.hypotheses, sample.hypotheses).mean(axis=1)
    monkeypatch.setattr(mbr, "_CELLS", 100)
    assert mbr.expected_scores(CHRF(), sample.hypotheses) == pytest.approx(whole)


def test_input_is_read_lazily(monkeypatch):
    monkeypatch.setattr(mbr, "block_size", lambda metrics: 1000)
    endless = ([f"line {i}", f"line {i}", "other"] for i in count())
    assert [c.text for c in islice(mbr.select(CHRF(), endless), 2)] == ["line 0", "line 1"]


def test_wrong_shapes_raise():
    with pytest.raises(TypeError, match=r"candidates\[0\] should be a list"):
        list(mbr.select(CHRF(), ["a flat", "list"]))
    with pytest.raises(ValueError, match=r"candidates\[1\] is empty"):
        list(mbr.select(CHRF(), [["a"], []]))
    with pytest.raises(ValueError, match="candidates has 2 segments but sources has 1"):
        list(mbr.select(CHRF(), [["a"], ["b"]], sources=["x"]))


def test_command_takes_one_file_several_or_standard_input(folder, candidates):
    expected = "".join(
        max(texts, key=lambda h: sum(sacrebleu.sentence_bleu(h, [r]).score for r in texts)) + "\n"
        for texts in candidates
    )
    assert output("mbr all -n 4 -m bleu", folder) == expected
    assert output("mbr -i system0 system1 system2 system3 -m bleu", folder) == expected
    assert output("mbr -n 4 -m bleu -o out", folder, stdin=(folder / "all").read_bytes()) == ""
    assert (folder / "out").read_text(encoding="utf-8") == expected


def test_command_prints_json_lines(folder, candidates):
    lines = output("mbr all -n 4 -f json --source system3", folder).splitlines()
    expected = [pytest.approx(choice._asdict()) for choice in mbr.select(CHRF(), candidates)]
    assert list(map(json.loads, lines)) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("all", "say with -n"),
        ("all -n 5", "all has 32 lines, not a multiple of -n 5"),
        ("-n 2", "standard input has 3 lines"),
        ("empty -n 2", "empty is empty"),
        ("all system0", "all has 32 segments but system0 has 8"),
        ("all -n 2 --source system3", "has 16 segments but system3 has 8"),
        ("all -n 4 -m bleu chrf", "one metric"),
        ("all -n 4 -o all", "also an input"),
    ],
)
def test_bad_input_gets_one_line(folder, arguments, cause):
    assert cause in refusal(f"mbr {arguments}", folder, stdin=b"a\nb\nc\n")


@pytest.mark.parametrize("blank", ["\u200b", "\ufeff ", "\xad"])
def test_invisible_characters_never_win_over_text(blank):
    (choice,) = mbr.select(make_metric("ter"), [["the cat sat down", blank, "one dog ran"]])
    assert choice.text != blank
