"""JSON Lines, CSV, XLIFF and TMX give the scores of the same texts in plain files."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest
import sacrebleu

from tests.cli.files import (
    BAD,
    GOOD,
    REFERENCES,
    SOURCES,
    rows,
    tmx,
    units,
    write_csv,
    write_jsonl,
    write_text,
    xliff1,
    xliff2,
)
from vecmetric.cli import scoring
from vecmetric.io.structured import read_records

CHRF = "-m chrf -b -w 6"


def chrf(hypotheses, *references):
    return f"{sacrebleu.corpus_chrf(hypotheses, references or [REFERENCES]).score:.6f}"


def table(printed):
    return {row["system"]: row["chrF2"] for row in json.loads(printed)}


@pytest.mark.parametrize(
    ("hypothesis", "reference"), [("hyp", "ref"), ("MT", "Reference"), ("prediction", "target")]
)
def test_one_file_holds_everything(command, hypothesis, reference):
    records = rows(**{"Source": SOURCES, hypothesis: GOOD, reference: REFERENCES})
    write_jsonl("a.jsonl", records)
    write_csv("a.csv", records)
    write_csv("excel.CSV", records, "utf-8-sig", delimiter=";")
    Path("titled.csv").write_bytes(b"Results, June\n\n" + Path("a.csv").read_bytes() + b",,\n")
    Path("a.json").write_text(json.dumps(records, indent=1))
    Path("a.jsonl.gz").write_bytes(gzip.compress(Path("a.jsonl").read_bytes()))
    for name in ["a.jsonl", "a.csv", "excel.CSV", "titled.csv", "a.json", "a.jsonl.gz"]:
        for arguments in (name, f"-i {name}", f"{name} -i {name}"):
            assert command(f"{arguments} {CHRF}").strip() == chrf(GOOD)


def test_joined_files_repeat_their_header_and_byte_order_mark(command):
    write_csv("a.csv", rows(hyp=GOOD, ref=REFERENCES), "utf-8-sig")
    Path("a.csv").write_bytes(Path("a.csv").read_bytes() * 2)
    assert command(f"a.csv {CHRF}").strip() == chrf(GOOD * 2, REFERENCES * 2)


def test_formats_mix(command):
    write_text("ref", REFERENCES)
    write_jsonl("ref.jsonl", rows(text=REFERENCES, url=SOURCES))
    write_csv("hyp.csv", rows(Text=BAD))
    write_jsonl("hyp.jsonl", rows(source=SOURCES, target=[text or None for text in BAD]))
    for arguments in ["ref -i hyp.csv", "ref.jsonl -i hyp.csv", "ref -i hyp.jsonl"]:
        assert command(f"{arguments} {CHRF}").strip() == chrf(BAD)


def test_several_references_of_which_some_are_absent(command):
    second = ["The cat sat on a mat.", None, None]
    lists = [list(filter(None, pair)) for pair in zip(REFERENCES, second, strict=True)]
    write_jsonl("a.jsonl", rows(hyp=GOOD, references=lists))
    write_csv("a.csv", rows(hyp=GOOD, ref_1=REFERENCES, ref_2=second))
    for name in ("a.jsonl", "a.csv"):
        assert command(f"{name} {CHRF}").strip() == chrf(GOOD, REFERENCES, second)


def test_fields_are_named_and_ambiguity_lists_them(command, refused):
    write_jsonl("a.jsonl", rows(mt=GOOD, output=BAD, t=[{"en": text} for text in REFERENCES]))
    assert "'mt' and 'output' could each" in refused("a.jsonl --fields ref=t.en")
    assert "'mt', 'output', 't.en'" in refused("a.jsonl --fields hyp=mt ref=golden")
    assert command(f"a.jsonl --fields hyp=OUTPUT,ref=t.en {CHRF}").strip() == chrf(BAD)
    both = command(f"a.jsonl --fields hyp=mt,output ref=t.en {CHRF}")
    assert table(both) == {"mt": chrf(GOOD), "output": chrf(BAD)}


def test_a_target_beside_an_unknown_field_is_not_taken_for_the_hypothesis(refused):
    write_text("ref", REFERENCES)
    write_jsonl("a.jsonl", rows(target=REFERENCES, answer=BAD))
    assert "no hypothesis field" in refused("ref -i a.jsonl")


def test_systems_in_one_file_are_matched_by_id(command, refused):
    good = rows(id=[1, 2, 3], system="AAA", hyp=GOOD, ref=REFERENCES)
    bad = rows(id=[1, 2, 3], system="BBB", hyp=BAD, ref=REFERENCES)
    write_csv("a.csv", good + bad[::-1])
    assert table(command(f"a.csv {CHRF}")) == {"A": chrf(GOOD), "B": chrf(BAD)}
    assert "differ in the reference of segment 1" in refused("a.csv --fields id=")
    write_csv("a.csv", good + bad[:2])
    assert "system B of a.csv is missing units that system A of a.csv has: '3'" in refused("a.csv")
    write_csv("a.csv", good + bad + bad[:1])
    assert "'1' more than once" in refused("a.csv")


def test_ids_may_start_again_in_each_document(command):
    write_jsonl("ref.jsonl", rows(doc="xxy", id=[1, 2, 1], ref=REFERENCES))
    write_jsonl("hyp.jsonl", rows(doc="xxy", id="121", hyp=GOOD)[::-1])
    assert command(f"ref.jsonl -i hyp.jsonl {CHRF}").strip() == chrf(GOOD)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"hyp": "a", "ref": "a"}\n{"hyp": "a"', "line 2: not valid JSON"),
        ("a.jsonl", '{"hyp": "a", "ref": "a"}\n{"hyp": "a"}', "line 2: there is no reference"),
        ("a.jsonl", '{"hyp": true, "ref": "a"}', "should be text"),
        ("a.jsonl", '{"hyp": ["a", "b"], "ref": "a"}', "up to 2 hypotheses"),
        ("a.jsonl", '"text"', "expected a JSON object"),
        ("a.jsonl", "", "is empty"),
        ("a.csv", "hyp,ref\nyes, no,maybe", "line 2: 3 cells"),
        ("a.csv", 'hyp,ref\n"yes,no', "not valid CSV"),
        ("a.xlf", "<xliff><file>", "cannot be read as XML"),
        ("a.csv", "A text with no header\nand more", "no hypothesis field"),
        ("a.xlf", "<html/>", "not XLIFF or TMX"),
    ],
)
def test_bad_files(refused, name, content, cause):
    Path(name).write_text(content)
    assert cause in refused(f"-i {name}")


@pytest.mark.parametrize(("suffix", "write"), [("xlf", xliff1), ("xliff", xliff2), ("tmx", tmx)])
def test_units_are_matched_by_id(command, refused, suffix, write):
    Path("ref.xlf").write_text(xliff1(units(REFERENCES)), encoding="utf-8")
    hypotheses = Path(f"hyp.{suffix}")
    hypotheses.write_text(write(units(GOOD)[::-1]), encoding="utf-16" if write is tmx else "utf-8")
    assert command(f"ref.xlf -i {hypotheses} {CHRF}").strip() == chrf(GOOD)
    hypotheses.write_text(write(units(BAD)), encoding="utf-8")
    with pytest.warns(UserWarning, match="missing in 1 of 3 units.*u1"):
        assert command(f"ref.xlf -i {hypotheses} {CHRF}").strip() == chrf(BAD)
    hypotheses.write_text(write(units(GOOD)[1:]), encoding="utf-8")
    assert "missing units that ref.xlf has: 'u0'" in refused(f"ref.xlf -i {hypotheses}")
    assert "ref.xlf has: 'u0'" in refused(f"{hypotheses} -i ref.xlf")


@pytest.mark.parametrize(
    ("write", "bold", "line_break"),
    [
        (xliff1, '<g id="7">{}</g>', '<x id="8"/>'),
        (xliff1, '<bpt id="1">&lt;b></bpt>{}<ept id="1">&lt;/b></ept>', '<ph id="2">&lt;br></ph>'),
        (xliff2, '<pc id="1"><mrk id="m">{}</mrk></pc>', '<ph id="2"/>'),
        (xliff2, '<sc id="1"/>{}<ec startRef="1"/>', '<ph id="2"/>'),
        (tmx, '<bpt i="1">&lt;b></bpt>{}<ept i="1">&lt;/b></ept>', "<ph>&lt;br></ph>"),
    ],
)
def test_inline_tags_are_placeholders_numbered_by_the_source(tmp_path, write, bold, line_break):
    unit = 1, bold.format("Hier") + line_break, f"{line_break}Click {bold.format('here')}."
    (tmp_path / "a.xlf").write_text(write([unit]))
    (record,) = read_records(str(tmp_path / "a.xlf"), "hypothesis", {}, "utf-8", None)
    assert (record.source, record.hypothesis) == ("① Hier ② ③", ("③ Click ① here ② .",))


def test_tmx_with_three_languages_needs_a_pair(command, refused):
    write_text("hyp", GOOD)
    french = '<tuv xml:lang="fr"><seg>Non</seg></tuv>'
    Path("ref.tmx").write_text(tmx(units(REFERENCES), french), encoding="utf-8")
    assert "EN-US, de-DE, fr" in refused("ref.tmx -i hyp")
    assert command(f"ref.tmx -i hyp -l de-en {CHRF}").strip() == chrf(GOOD)


def test_the_files_language_chooses_the_tokenizer(command):
    Path("a.xlf").write_text(xliff1([(1, "Katze", "猫坐在垫子上")], "zh-CN"), encoding="utf-8")
    assert json.loads(command("a.xlf -i a.xlf"))["tok"] == "zh"


def test_external_entities_are_not_read(refused, tmp_path):
    write_text("private", ["private words"])
    doctype = f'<!DOCTYPE xliff [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    Path("a.xlf").write_text(doctype + xliff2([(1, "a", "&e;")]))
    message = refused("a.xlf -i a.xlf")
    assert "external entities are never read" in message and "private words" not in message


@pytest.mark.parametrize("line", ['{"hyp": "a"}', '<?xml version="1.0"?>', "src,mt,ref"])
def test_plain_text_that_looks_structured_is_scored_with_a_warning(command, line):
    write_text("a", [line, *GOOD])
    write_text("ref", ["{0} files", *REFERENCES])
    with pytest.warns(UserWarning, match="^a looks like") as caught:
        assert command(f"ref -i a {CHRF}").strip() == chrf(
            [line, *GOOD], ["{0} files", *REFERENCES]
        )
    assert len(caught) == 1


def test_mbr_reads_candidates(command):
    candidates = [["a dog ran", "the cat sat", "the cat sits"], ["no", "yes\nsir", "yes\nsir"]]
    write_jsonl("lists.jsonl", rows(src="xy", candidates=candidates, lp=["de-en", "en-de"]))
    write_csv("rows.csv", rows(src="xxxyyy", hyp=candidates[0] + candidates[1]))
    write_csv("systems.csv", rows(system="abcabc", hyp=candidates[0] + candidates[1]))
    write_text("plain", [text.replace("\n", " ") for texts in candidates for text in texts])
    for arguments in ["lists.jsonl", "rows.csv -n 3", "systems.csv"]:
        assert command(f"mbr {arguments}") == command("mbr plain -n 3")


def test_report_and_correlate_read_systems_from_one_file(command):
    outputs = {"good": GOOD, "bad": BAD, "copy": REFERENCES}
    records = [
        row
        for name, texts in outputs.items()
        for row in rows(system=[name] * 3, hyp=texts, ref=REFERENCES, domain="xxy")
    ]
    write_jsonl("a.jsonl", records)
    command("report a.jsonl -m chrf --baseline bad")
    assert f"{float(chrf(GOOD)):.1f}" in Path("report.html").read_text(encoding="utf-8")
    write_csv("human.csv", rows(system=list(outputs), score=[2, 1, 3]))
    for name, texts in outputs.items():
        write_text(name, texts)
    flags = "-m chrf --baselines bleu --resamples 0 -f json"
    plain = command(f"correlate human.csv -r copy -i good bad copy {flags}")
    assert command(f"correlate human.csv -i a.jsonl {flags}") == plain


@pytest.mark.parametrize(("name", "write"), [("a.jsonl", write_jsonl), ("a.csv", write_csv)])
def test_memory_does_not_grow_with_the_file(command, monkeypatch, name, write):
    monkeypatch.setattr(scoring, "block_size", lambda metrics: 20_000)
    peaks = []
    for count in (100, 100, 1000):
        texts = [f"{i} {'word' * 100}" for i in range(count)]
        write(name, rows(id=range(count), hyp=texts, ref=texts, domain="ab" * (count // 2)))
        tracemalloc.start()
        command(f"{name} -m rougel")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 300_000  # The larger file has 800,000 characters.
