import shutil
import subprocess

import numpy as np
import pytest

from vecmetric import CHRF, ROUGEL, TER, rank
from vecmetric.ranking import format_rankings, rank_rows, short_names
from vecmetric.significance import paired_rows_test


def as_rows(scores):
    return np.stack([scores, np.ones_like(scores)], axis=-1)


def ranked(scores, names=None, **options):
    return rank_rows(
        ROUGEL(), as_rows(scores), names or list(map(str, range(len(scores)))), **options
    )


def test_ranges_and_clusters():
    noise = np.random.default_rng(0).normal(size=(5, 100))
    scores = noise - noise.mean(axis=1, keepdims=True) + np.c_[[50, 50.3, 60, 50.6, 40]]
    found = [(own.index, own.rank_range, own.cluster) for own in ranked(scores).systems]
    assert found == [(2, "1", 1), (3, "2-3", 2), (1, "2-4", 2), (0, "3-4", 2), (4, "5", 3)]


def test_two_systems_get_the_p_value_of_the_paired_test():
    scores = np.random.default_rng(1).normal(50, 10, (2, 60))
    expected = paired_rows_test(ROUGEL(), *as_rows(scores), n_samples=1000).p_value
    assert ranked(scores).p_value("0", "1") == pytest.approx(expected)


def test_lower_is_better_and_copies_tie():
    references = [f"the cat number {i} sat down" for i in range(20)]
    worse = [text.replace("cat", "dog") for text in references]
    ranking = rank(TER(), {"worse": worse, "a": references, "b": references}, [references])
    assert [(own.name, own.rank_range) for own in ranking.systems] == [
        ("a", "1-2"),
        ("b", "1-2"),
        ("worse", "3"),
    ]
    assert ranking.p_value("a", "b") == 1


def test_interval_is_that_of_corpus_score():
    references = [f"sentence {i} of {i * i}" for i in range(30)]
    hypotheses = [text[i % 7 :] for i, text in enumerate(references)]
    score = CHRF().corpus_score(hypotheses, [references], n_bootstrap=1000)
    (own,) = rank(CHRF(), {"a": hypotheses}, [references]).systems
    assert (own.score, own.ci) == pytest.approx((score.score, score._ci))


def test_equal_systems_seldom_differ_if_documents_are_resampled():
    rng, documents = np.random.default_rng(2), np.arange(60) // 4
    false = {"segment": 0, "document": 0}
    for _ in range(40):
        scores = 50 + rng.normal(size=(8, 15))[:, documents] + rng.normal(size=(8, 60)) / 2
        for ranking in (ranked(scores), ranked(scores, groups=documents.tolist())):
            false[ranking.unit] += (ranking.p_values < 0.05).any()
    assert false["document"] <= 5 and false["segment"] > 20


def test_labels_must_cover_the_segments():
    with pytest.raises(ValueError, match="3 segments but 2 labels"):
        ranked(np.ones((2, 3)), documents=["a", "b"])


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("runs/a/test.de runs/b/test.de", "a b"),
        ("x/wmt.Claude-3.5.txt x/wmt.Claude-3.7.txt", "Claude-3.5 Claude-3.7"),
        (
            "transformer_big_de_en_step_10000.txt transformer_big_de_en_step_20000.txt",
            "step_10000 step_20000",
        ),
        ("a.txt a.b.txt", "a a.b"),
        ("a.txt b.de", "a.txt b.de"),
        ("a.txt ./a.txt", "a.txt ./a.txt"),
    ],
)
def test_short_names(paths, names):
    assert short_names(paths.split()) == names.split()


NAMES = ["a_b & 50% #1 {x} ~^\\ $", "[*] <b>|x|</b>", "系统 Ünï ą ÝŁŞĞ", "two\nlines"]


def test_names_stay_text_in_markdown():
    lines = ranked(np.arange(40.0).reshape(4, 10), NAMES).format("markdown").splitlines()[:6]
    assert {line.replace("\\\\", "").replace("\\|", "").count("|") for line in lines} == {5}
    assert "<b>" not in "".join(lines)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    letters = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿćčďěğıłńňőœřśşšťůűźżžß"
    ranking = ranked(np.arange(50.0).reshape(5, 10), [*NAMES, letters + letters.upper()])
    table = format_rankings([ranking, ranking], "latex")
    document = f"\\documentclass{{article}}\\begin{{document}}\n{table}\n\\end{{document}}"
    (tmp_path / "a.tex").write_text(document, encoding="utf-8")
    line = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "a.tex"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout[-1000:]
