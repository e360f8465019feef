"""--groups, mixed language pairs, --segments and `vecmetric rank`."""

import csv
import json
from pathlib import Path

import pytest
import sacrebleu

from tests.cli.files import BAD, GOOD, REFERENCES, rows, write_jsonl, write_text
from vecmetric import CHRF, VecMLPMetric, rank
from vecmetric.cli import scoring

CHINESE = ["猫坐在一张垫子上。", "猫坐在垫子上。"]


@pytest.fixture(autouse=True)
def texts(command, monkeypatch):
    monkeypatch.setattr(scoring, "block_size", lambda metrics: 400)
    for name, lines in {"ref": REFERENCES, "good.txt": GOOD, "bad.txt": BAD}.items():
        write_text(name, lines)


@pytest.mark.parametrize("flags", ["-i good.txt", "-i bad.txt -ci", "-i good.txt bad.txt -pbs"])
def test_a_group_scores_as_its_segments_alone(command, flags):
    write_text("domains", ["news", "chat", "news"])
    result = json.loads(command(f"ref {flags} -m bleu chrf --groups domains"))
    assert list(result["groups"]) == ["news", "chat"]
    assert result["overall"] == json.loads(command(f"ref {flags} -m bleu chrf"))
    for name, lines in {"ref": REFERENCES, "good.txt": GOOD, "bad.txt": BAD}.items():
        write_text(name, lines[::2])
    assert result["groups"]["news"] == json.loads(command(f"ref {flags} -m bleu chrf"))


def test_groups_need_a_label_for_each_segment(refused):
    write_text("domains", ["news", "chat"])
    assert "domains has 2" in refused("ref -i good.txt --groups domains")


@pytest.mark.parametrize("arguments", ["a.jsonl", "ref -i hyp --groups pairs"])
def test_each_language_pair_has_its_own_tokenizer(command, arguments):
    hypotheses, references = [CHINESE[0], *GOOD], [CHINESE[1], *REFERENCES]
    pairs = ["en-zh", "de-en", "de-en", "de-en"]
    write_jsonl("a.jsonl", rows(hyp=hypotheses, ref=references, lp=pairs))
    for name, lines in {"hyp": hypotheses, "ref": references, "pairs": pairs}.items():
        write_text(name, lines)
    result = json.loads(command(f"{arguments} -w 6"))
    chinese = sacrebleu.corpus_bleu(CHINESE[:1], [CHINESE[1:]], tokenize="zh")
    english = sacrebleu.corpus_bleu(GOOD, [REFERENCES])
    found = {pair: (own["score"], own["tok"]) for pair, own in result["groups"].items()}
    assert found == {
        "en-zh": (round(chinese.score, 6), "zh"),
        "de-en": (round(english.score, 6), "13a"),
    }
    assert result["overall"]["tok"] == "13a+zh"
    assert f"hyp_len = {chinese.sys_len + english.sys_len} " in result["overall"]["verbose_score"]
    assert json.loads(command("a.jsonl -l en-zh -w 6")) == result["groups"]["en-zh"]


def test_segments_have_every_score_and_can_be_scored_again(command):
    printed = command("ref -i good.txt bad.txt -m bleu chrf --segments out.jsonl")
    table = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [(row["segment"], row["system"]) for row in table] == [
        (number, name) for number in (1, 2, 3) for name in ("good.txt", "bad.txt")
    ]
    for row in table:
        texts = row["hypothesis"], [row["reference"]]
        assert row["bleu"] == pytest.approx(sacrebleu.sentence_bleu(*texts).score)
        assert row["chrf"] == pytest.approx(sacrebleu.sentence_chrf(*texts).score)
    assert command("out.jsonl -m bleu chrf") == printed


def test_segments_have_spans(command):
    command("ref -i bad.txt -m mlp --segments out.jsonl")
    row = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    explanation = VecMLPMetric().explain(BAD[0], REFERENCES[:1])
    for key, spans in [("mlp_spans", explanation.spans), ("mlp_omissions", explanation.omissions)]:
        assert [(own["start"], own["text"]) for own in row[key]] == [
            (s.start, s.text) for s in spans
        ]
    assert row["mlp_spans"]


def test_text_is_no_formula_in_a_spreadsheet(command):
    write_text("hyp", ["=1+1", " @home", 'a "b", c'])
    command("ref -i hyp -m chrf --segments out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert [row["hypothesis"] for row in csv.DictReader(file)] == [
            "'=1+1",
            "' @home",
            'a "b", c',
        ]


def test_segments_overwrite_no_input(refused):
    write_jsonl("a.jsonl", rows(hyp=GOOD, ref=REFERENCES))
    assert "also an input" in refused("a.jsonl --segments a.jsonl")
    assert "both b.csv" in refused("a.jsonl --segments b.csv -o b.csv")
    assert ".jsonl or .csv" in refused("a.jsonl --segments b.txt")


@pytest.mark.parametrize(("count", "unit"), [(2, "segment"), (10, "document")])
def test_rank_equals_its_python_form(command, count, unit):
    systems = {"bad": BAD * 10, "good": GOOD * 10}
    groups = [f"group {i * count // 30}" for i in range(30)]
    for name, lines in {"ref": REFERENCES * 10, "groups": groups}.items():
        write_text(name, lines)
    for name, lines in systems.items():
        write_text(f"{name}.txt", lines)
    ranking = rank(CHRF(), systems, [REFERENCES * 10], groups=groups)
    assert ranking.unit == unit
    for style in ("text", "markdown", "latex"):
        printed = command(f"rank ref -i bad.txt good.txt -m chrf --groups groups -f {style}")
        assert printed.startswith(ranking.format(style))
        assert ("group 1" in printed) == (unit == "segment")
    result = json.loads(command("rank ref -i bad.txt good.txt -m chrf --groups groups -f json"))
    assert result.get("overall", result) == json.loads(ranking.format("json"))


def test_rank_resamples_the_documents_of_a_wmt_list(command):
    write_text("docs", ["news\ta", "news\tb", "chat\tc"])
    with pytest.warns(UserWarning, match="only 3"):
        result = json.loads(command("rank ref -i bad.txt good.txt --groups docs -f json"))
    assert (result["overall"]["resampled"], list(result["groups"])) == (
        "document",
        ["news", "chat"],
    )
