import csv
import gzip
import io
import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vecmetric.io.judgments import (
    Rankings,
    Scores,
    judgment_sets,
    read_judgments,
    read_system_scores,
)

HEADER = ["src", "mt", "ref", "score"]
ROWS = [
    ["Ja; nein", '"Yes", he said; no', "Yes, and no", "-0.25"],
    ["Café", "", "A caf\u00e9\u2028and\x85more\x0c.", "1.125"],
    ["NA", "null", "None", "92"],
]


def as_tsv(rows=(HEADER, *ROWS)):
    return "".join("\t".join(row) + "\n" for row in rows)


def as_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


COMMAS = [HEADER, *([*row[:3], row[3].replace(".", ",")] for row in ROWS)]
RECORDS = [dict(zip(HEADER, [*row[:3], float(row[3])], strict=True)) for row in ROWS]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAME_CONTENT = {
    "plain.tsv": as_tsv(),
    "plain.txt": as_tsv(),
    "windows.tsv": "\ufeff" + as_tsv().replace("\n", "\r\n").rstrip(),
    "packed.tsv.gz": as_tsv(),
    "joined.tsv": as_tsv([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "commas.tsv": as_tsv(COMMAS),
    "minus.tsv": as_tsv().replace("-0", "−0"),
    "comet.csv": as_csv(),
    "packed.csv.gz": as_csv(),
    "quoted.CSV": as_csv(quoting=csv.QUOTE_ALL),
    "packed.CSV.GZ": as_csv(),
    "pandas.tsv": as_csv(delimiter="\t"),
    "quoted.tsv": as_csv(delimiter="\t", quoting=csv.QUOTE_ALL),
    "tabs.csv": as_csv(delimiter="\t"),
    "german.csv": "sep=;\r\n" + as_csv(COMMAS, delimiter=";"),
    "title.csv": "Human scores, 2024,,\n,,,\n" + as_csv() + ",,,\n\n",
    "case.csv": as_csv([["Source", " MT ", "REFERENCE", "Score"], *ROWS]),
    "pandas.csv": pd.DataFrame(RECORDS).assign(notes="x").to_csv(),
    "lines.jsonl": JSONL + "\n",
    "lines.txt": JSONL,
}


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        data = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", SAME_CONTENT)
def test_every_format_gives_the_same_scores(write, name):
    judged = read_judgments(write(name, SAME_CONTENT[name]))
    sources, hypotheses, references, _ = map(list, zip(*ROWS, strict=True))
    assert (judged.sources, judged.hypotheses) == (sources, hypotheses)
    assert judged.references == references
    assert judged.scores.tolist() == [-0.25, 1.125, 92]
    assert judged.systems is judged.language_pairs is None


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("a.tsv", "\n", "is empty"),
        ("a.tsv", "hyp\tref\tscore\n", "no rows"),
        ("a.tsv", "a\tb\t1\n", "no header"),
        ("a.tsv", "hyp\tref\tz\na\tb\t1\n", "line 1: expected .*score.* found 'hyp, ref, z'"),
        ("a.tsv", "hyp\tmt\tref\tscore\n", "both 'hyp' and 'mt'"),
        ("a.tsv", "hyp\tref\tscore\na\tb\t1\na\tb\n", "line 3: 2 cells"),
        ("a.tsv", "hyp\tref\tscore\na\tb\t1\t2\n", "line 2: 4 cells"),
        ("a.tsv", "hyp\tref\tscore\na\t \t1\n", "line 2: the reference is blank"),
        ("a.tsv", "hyp\tref\tscore\na\tb\tnan\n", "line 2: the score is 'nan'"),
        ("a.tsv", "hyp\tref\tscore\na\tb\t1e999\n", "the score is '1e999'"),
        ("a.tsv", "hyp\tref\tscore\na\tb\t\n", "the score is ''"),
        ("a.tsv", "hyp\tref\tscore\na\tb\t1,234\n", "decimals or thousands"),
        ("a.tsv", "hyp\tref\tscore\na\tb\t1.234\na\tb\t1,5\n", "line 3: the comma"),
        ("a.tsv", "hyp\tref\tscore\tlp\na\tb\t1\tChinese\n", "line 2: .*language pair"),
        ("a.tsv", "hyp\tref\tscore\ra\tb\t1\r", "CR alone"),
        ("a.tsv", "hyp1\thyp2\tref\tlabel\na\tb\tc\t2\n", "line 2: the label is '2'"),
        ("a.csv", "mt,ref,score\na,b,0,5\n", "line 2: 4 cells"),
        ("a.csv", 'mt,ref,score\n"a\nb",c,1\n"open,b,1\n', "line 4: not valid CSV"),
        ("a.jsonl", '{"mt": "a", "ref": "b", "score": 1}\n{"mt"', "line 2: .*JSON object"),
        ("a.jsonl", '{"mt": "a", "ref": ["b"], "score": 1}', "ref should be a string"),
        ("a.jsonl", '{"mt": null, "ref": "b", "score": 1}', "line 1: expected"),
        ("a.json", '[{"mt": "a", "ref": "b", "score": 1}]', "one JSON object per line"),
        ("a.txt", "a ||| b ||| c\n", r"a\.answers.*--labels"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(write, name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_judgments(write(name, text))


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_other_encodings_need_naming(write, encoding):
    path = write("a.tsv", "hyp\tref\tscore\ncafé\tb\t1\n", encoding)
    with pytest.raises(ValueError, match=r"a\.tsv.*--encoding"):
        read_judgments(path)
    assert read_judgments(path, encoding=encoding).hypotheses == ["café"]


@pytest.mark.parametrize(
    "saved, meant",
    [
        (['"Yes, please"', "No"], ["Yes, please", "No"]),
        (['"Ja; bitte"', "Nein, danke"], ["Ja; bitte", "Nein, danke"]),
        (['"a ""b"""', "c, d"], ['a "b"', "c, d"]),
        (['"a\nb"', '"c\td"'], ["a\nb", "c\td"]),
    ],
)
def test_a_tsv_that_a_spreadsheet_quoted(write, saved, meant):
    path = write("a.tsv", as_tsv([HEADER, *(["s", cell, "r", "1"] for cell in saved)]))
    assert read_judgments(path).hypotheses == meant


@pytest.mark.parametrize(
    "cells",
    [
        ['"Yes"', "No"],
        ['"Yes, please"', "No, thanks"],
        ['"Yes, please"', 'a 5" nail'],
        ['"It goes on,', 'and ends."'],
        ['""', "No"],
    ],
)
def test_quotes_that_no_spreadsheet_wrote_are_text(write, cells):
    path = write("a.tsv", as_tsv([HEADER, *(["s", cell, "r", "1"] for cell in cells)]))
    assert read_judgments(path).hypotheses == cells


def test_a_long_csv_cell_is_read_and_the_programs_limit_stays(write):
    limit, cell = csv.field_size_limit(), "a, b " * 28_000
    path = write("a.csv", as_csv([HEADER, ["s", cell, "r", "1"]]))
    assert read_judgments(path).hypotheses == [cell]
    assert csv.field_size_limit() == limit < len(cell)


@pytest.mark.parametrize("row", ["Total\t3", "TOTAL:\t", "Grand Total", "Average\t1.5"])
def test_a_summary_row_is_no_system(write, row):
    with pytest.warns(UserWarning, match="line 4: .* ignored"):
        scores = read_system_scores(write("a.tsv", f"system\tscore\na\t1\nb\t2\n{row}\n"))
    assert scores == {"a": 1, "b": 2}


def test_rows_that_only_look_like_summaries_stay(write):
    assert len(read_system_scores(write("a.csv", "system,score\na,1\nb,2\naverage,2.5\n"))) == 3
    with pytest.warns(UserWarning, match="line 3"):
        judged = read_judgments(write("a.csv", "ref,hyp,score\nTotal,Sum,1\nTotal,,1\n"))
    assert judged.hypotheses == ["Sum"]


def test_spellings_of_a_language_pair_are_one_pair(write):
    pairs = ["en-zh", "en_zh", "en-ZH", "enzh", "eng-zho", "en-zh_TW"]
    path = write("a.tsv", "lp\thyp\tref\tscore\n" + "".join(f"{p}\ta\tb\t1\n" for p in pairs))
    parts = read_judgments(path).by_language_pair()
    assert {pair: len(part) for pair, part in parts.items()} == {"en-zh": 5, "en-zh_TW": 1}


def test_triples_keep_the_labelled_lines(write):
    lines = write("hyp1-hyp2-ref.gz", "a ||| b ||| c \n ||| e, ref, hyp ||| f\ng ||| h ||| i\n")
    write("dev.answers", "1\r\n-1\r\n\r\n")
    judged = read_judgments(lines)
    assert (judged.first, judged.second) == (["a", ""], ["b", "e, ref, hyp"])
    assert (judged.references, judged.labels.tolist()) == (["c", "f"], [1, -1])
    assert read_judgments(lines, write("mine", "0\n")).labels.tolist() == [0]
    with pytest.raises(ValueError, match=r"4 labels.*3 lines"):
        read_judgments(lines, write("mine", "0\n" * 4))
    with pytest.raises(ValueError, match="mine, line 2: the label is ''"):
        read_judgments(lines, write("mine", "0\n\n1\n"))
    with pytest.raises(ValueError, match="line 1 is a header"):
        read_judgments(write("x", "Hyp 1 ||| Hyp 2 ||| Ref\na ||| b ||| c\n"), write("mine", "0\n"))
    with pytest.raises(ValueError, match="line 2: 2 parts"):
        read_judgments(write("x", "a ||| b ||| c\na ||| b\n"), write("mine", "0\n1\n"))


def test_comets_ranking_columns(write):
    judged = read_judgments(write("a.csv", "src,pos,neg,ref\ns,good,bad,r\n"))
    assert (judged.first, judged.second, judged.labels.tolist()) == (["good"], ["bad"], [1])


def test_system_scores(write):
    assert read_system_scores(write("a.csv", "System;Score\na;0,5\nb;-1\n")) == {"a": 0.5, "b": -1}
    with pytest.raises(ValueError, match="line 3: a second score for a"):
        read_system_scores(write("a.tsv", "system\tscore\na\t1\na\t2\n"))


def test_the_course_files_hold_the_training_half(data):
    course = read_judgments(data / "course/hyp1-hyp2-ref.gz")
    table = read_judgments(data / "train/rr-wmt12.xx-en.tsv.gz")
    assert course.labels.tolist() == table.labels.tolist()
    assert course.first == [text.strip() for text in table.first]


@given(st.lists(st.tuples(*[st.sampled_from("ab")] * 3, st.sampled_from("xy "), st.integers(0, 3))))
def test_scores_become_the_rankings_within_each_segment(rows):
    pairs, sources, references, systems, scores = ([row[i] for row in rows] for i in range(5))
    systems = [name.strip() for name in systems]
    names, pairs = [str(i) for i in range(len(rows))], [f"en-{letter}r" for letter in pairs]
    judged = Scores(names, references, scores, sources, systems, language_pairs=pairs)
    rankings = judged.to_rankings(margin=2)
    assert sorted(zip(rankings.first, rankings.second, rankings.labels, strict=True)) == sorted(
        (names[i], names[j], np.sign(scores[i] - scores[j]))
        for i, j in combinations(range(len(rows)), 2)
        if rows[i][:3] == rows[j][:3]
        and abs(scores[i] - scores[j]) >= 2
        and not (systems[i] and systems[i] == systems[j])
    )


def test_take_and_split_by_language_pair():
    judged = Rankings(("a", "b", "c"), np.array(list("def")), ["g", "h", "i"], [1, 0, -1], None,
                      ["de-en", "cs-en", "de-en"])  # fmt: skip
    assert judged.take([2, 0]).second == ["f", "d"]
    assert len(judged.take([])) == 0
    parts = judged.by_language_pair()
    assert {pair: part.labels.tolist() for pair, part in parts.items()} == {
        "de-en": [1, -1],
        "cs-en": [0],
    }


def test_bad_columns_are_refused():
    with pytest.raises(ValueError, match="'hypotheses': 2, 'references': 1"):
        Scores(["a", "b"], ["c"], [1, 2])
    with pytest.raises(ValueError, match=r"scores\[1\] is nan"):
        Scores(["a", "b"], ["c", "d"], [1, float("nan")])
    with pytest.raises(ValueError, match=r"labels\[0\] is 0.5"):
        Rankings(["a"], ["b"], ["c"], [0.5])
    with pytest.raises(ValueError, match="the limit is 10,000,000"):
        Scores(["a"] * 5000, ["b"] * 5000, range(5000)).to_rankings()
    with pytest.raises(TypeError, match="read_judgments"):
        judgment_sets("scores.tsv")


@pytest.mark.parametrize(
    ("rows", "message"), [("", "no rows"), ("a\t1\n\t2\n", "line 3: the system is blank")]
)
def test_system_scores_need_named_systems(rows, message, tmp_path):
    (tmp_path / "human.tsv").write_text(f"system\tscore\n{rows}")
    with pytest.raises(ValueError, match=message):
        read_system_scores(tmp_path / "human.tsv")


def test_a_table_can_have_sources_and_no_references(tmp_path):
    file = tmp_path / "a.tsv"
    file.write_text("src\thyp\tscore\ns\ta\t1\ns\tb\t2\nt\tc\t3\n")
    scores = read_judgments(file)
    assert (len(scores), scores.references, scores.sources) == (3, None, ["s", "s", "t"])
    rankings = scores.to_rankings()
    assert (rankings.first, rankings.references, rankings.labels.tolist()) == (["a"], None, [-1])
    assert len(scores.take([])) == 0
    file.write_text("src\thyp\tscore\ns\ta\t1\n\tb\t2\n")
    with pytest.raises(ValueError, match="line 3: the source is blank"):
        read_judgments(file)
    with pytest.raises(ValueError, match="references, sources or both"):
        Scores(["a"], None, [1])


@pytest.mark.parametrize("name", ["a.tsv", "a.jsonl"])
def test_further_numeric_columns_are_kept(tmp_path, name):
    texts = {"hyp": list("abc"), "ref": list("rrr"), "doc": ["1", "news", "2"]}
    frame = pd.DataFrame({**texts, "score": [1, 2, 3], "comet22": [None, 0.5, -1], "empty": None})
    if name == "a.tsv":
        frame.to_csv(tmp_path / name, sep="\t", index=False)
    else:
        frame.to_json(tmp_path / name, orient="records", lines=True)
    scores = read_judgments(tmp_path / name)
    np.testing.assert_equal(scores.columns, {"comet22": [np.nan, 0.5, -1]})
    np.testing.assert_equal(scores.take([2, 1]).columns, {"comet22": [-1, 0.5]})
    with pytest.raises(ValueError, match="needs 1 numbers"):
        Scores(["a"], ["r"], [1], columns={"comet22": [1, 2]})


@pytest.mark.parametrize("rows", ["TOTAL (3 systems)\t6", "合计\t6", "Mean\t2\nAverage\t2"])
def test_other_labels_of_summary_rows(tmp_path, rows):
    path = tmp_path / "systems.tsv"
    path.write_text(f"system\tscore\na\t1\nb\t2\nc\t3\n{rows}\n", encoding="utf-8")
    with pytest.warns(UserWarning, match="sums up"):
        assert list(read_system_scores(path)) == ["a", "b", "c"]
