"""The report's figures, as the command writes them and as Chromium shows them."""

import numpy as np
import pytest
import sacrebleu

from tests.report.reading import lines, page_data, styles, texts
from vecmetric import BLEU, CHRF, TER, FunctionMetric, VecDistanceMetric
from vecmetric.cli import main
from vecmetric.ranking import rank
from vecmetric.report import listing, render_report


@pytest.fixture(scope="module")
def written(sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    ref, a, b, src = (
        str(sample.folder / n) for n in ("ref.en", "system-a.en", "system-b.en", "src.de")
    )
    main(["report", ref, "-i", a, b, "--baseline", b, "--source", src, "-o", str(path)])
    return path.read_text(encoding="utf-8")


def test_scores_and_outcomes(show, written, sample):
    page, references = show(written), [sample.references]
    outputs = sample.hypotheses, sample.worse
    assert texts(page, "#scores tbody .name") == ["system-a", "system-b baseline"]
    metrics = sacrebleu.BLEU(), sacrebleu.CHRF(), VecDistanceMetric()
    expected = [f"{m.corpus_score(o, references).score:.1f}" for o in outputs for m in metrics]
    assert texts(page, "#scores .score") == expected
    verdicts = metrics[2].compare(sample.hypotheses, sample.worse, references).tolist()
    assert texts(page, ".outcomes div small") == [str(verdicts.count(v)) for v in (1, 0, -1)]


def test_segments_sort_and_search(show, written, sample):
    page, metric = show(written), VecDistanceMetric()
    a, b = (
        metric.segment_scores(o, [sample.references]) for o in (sample.hypotheses, sample.worse)
    )
    assert lines(page)[:3] == (np.argsort(-np.abs(a - b))[:3] + 1).tolist()
    page.click("#listing th[data-key=score]")
    assert lines(page)[0] == a.argmax() + 1
    page.click("#listing th[data-key=number]")
    page.click("#more")
    assert lines(page) == list(range(1, len(a) + 1))
    page.fill("#search", "BIBLIOTHEK")
    assert lines(page) == [2]
    page.fill("#search", "#7")
    assert lines(page) == [7]
    page.fill("#search", "(.*")
    assert lines(page) == [] and page.text_content("#found") == "0 segments"


def test_disagreement_is_a_gap_between_percentiles(written):
    from scipy.stats import rankdata

    data = page_data(written)
    ranks = [rankdata(data[key]) for key in ("scores", "bleu")]
    expected = 100 * (ranks[0] - ranks[1]) / len(ranks[0])
    assert np.ravel(data["disagreement"]) == pytest.approx(expected, abs=0.51)


def test_the_ranking_and_any_pair_equal_those_of_rank(show, sample):
    references = [sample.references * 3]
    systems = {"worse": sample.worse * 3, "good": sample.hypotheses * 3, "copy": references[0]}
    systems["near"] = [sample.worse[0], *systems["good"][1:]]
    page = show(render_report([CHRF(), TER()], systems, references))
    page.select_option("#pair-system", "near")
    page.select_option("#pair-against", "good")
    for column, metric in enumerate([CHRF(), TER()]):
        ranking = rank(metric, systems, references)
        page.click(f"[data-metric='{column}']")
        assert texts(page, "#scores tbody bdi") == [system.name for system in ranking.systems]
        assert texts(page, "#scores tbody .rank") == ["1", "2-3", "2-3", "4"]
        assert texts(page, ".cluster-end bdi") == ["copy", ranking.systems[2].name]
        assert texts(page, ".interval")[column::2] == [f"±{s.ci:.1f}" for s in ranking.systems]
        score = {system.name: system.score for system in ranking.systems}
        gap = f"{score['near'] - score['good']:+.1f}".replace("-", "−")
        assert texts(page, "#pair .difference")[column] == gap
        assert texts(page, "#pair .p")[column] == f"{ranking.p_value('near', 'good'):.4f}"
    assert "near has 0 wins, 35 ties and 1 loss against good" in page.inner_text("#pair-outcomes")


@pytest.mark.parametrize("count", [2, 12])
def test_groups_are_scored_and_lead_to_their_segments(show, sample, count):
    groups = [f"<b>{i % count}" for i in range(len(sample.worse))]
    systems = {"a": sample.hypotheses, "b": sample.worse}
    page = show(render_report([CHRF(), BLEU()], systems, [sample.references], groups=groups))
    page.select_option("#metric", "BLEU")
    cell = page.locator("#groups a[href*='system=b&group=2&']")
    expected = sacrebleu.corpus_bleu(sample.worse[1::count], [sample.references[1::count]])
    assert cell.text_content() == f"{expected.score:.1f}"
    cell.click()
    assert sorted(lines(page)) == list(range(2, len(groups) + 1, count))
    assert ("12 documents" in page.inner_text("#pair")) == (count == 12)
    assert not page.locator("#groups b, #listing b").count()


def test_documents_are_resampled_whole(sample):
    systems, references = {"a": sample.hypotheses, "b": sample.worse}, [sample.references]
    documents = list("aabbccddeeff")
    data = page_data(render_report([CHRF()], systems, references, documents=documents))
    expected = rank(CHRF(), systems, references, documents=documents).p_value("a", "b")
    assert data["metrics"][0]["p"][0][1] == pytest.approx(expected, abs=1e-6)
    assert expected > rank(CHRF(), systems, references).p_value("a", "b")


def test_groups_need_a_label_for_each_segment():
    with pytest.raises(ValueError, match="2 segments but 1 group labels"):
        render_report([CHRF()], {"a": ["x", "y"]}, [["x", "y"]], groups=["news"])


def test_without_references_scores_are_rounded_as_python_rounds_them(show):
    scores = ["6.25", "12.3499", "12.35001", "-1e-2", "50"]
    metric = FunctionMetric(lambda h, r, s: list(map(float, h)), "own", needs_references=False)
    systems = {"a": scores, "b": [*scores[:-1], "49.99"]}
    page = show(render_report([metric], systems, sources=list("vwxyz")))
    page.select_option("#order", "+number")
    assert texts(page, "#listing .score")[::2] == ["6.2", "12.3", "12.4", "0.0", "50.0"]
    assert texts(page, "#scores a.gap, #pair .difference") == ["0.0", "0.0"]
    shown = page.inner_text("main")
    assert not any(text in shown for text in ("−0.0", "-0.0", "reference", "BLEU"))


def test_a_lower_ter_wins_and_its_arrows_follow_its_numbers(show, sample):
    systems = {"base": sample.worse, "perfect": sample.references, "same": sample.worse}
    page = show(render_report([TER()], systems, [sample.references]))
    assert texts(page, "#scores .best") == ["0.0"] == texts(page, "#scores .score")[:1]
    assert page.get_attribute("#scores [aria-sort]", "aria-sort") == "ascending"
    assert page.locator("#scores .gap.better").count() == 1
    n = str(len(sample.worse))
    assert texts(page, ".outcomes div small") == [n, "0", "0", "0", n, "0"]
    assert page.locator("#listing .better").count() and not page.locator("#listing .worse").count()
    page.select_option("#system", "base")
    for order, cells in [("+score", ".score"), ("-score", ".score"), ("+gain", ".difference")]:
        page.select_option("#order", order)
        shown = texts(page, f"#listing {cells}")[::2]
        numbers = [float(text.replace("−", "-")) for text in shown]
        arrow = page.get_attribute("#listing [aria-sort]", "aria-sort")
        assert len(set(numbers)) > 1 and numbers == sorted(numbers, reverse=arrow == "descending")


def test_one_system_of_one_segment(show):
    page = show(render_report([BLEU()], {"only": ["a b"]}, [["a b c"], [None]]))
    assert page.text_content("h1") == "1 system on 1 segment"
    assert texts(page, "#listing .text") == ["a b c", "a b"]
    assert styles(page, "#lengths circle", "r") == ["2.5px"]


def test_a_large_page_draws_a_few_segments_and_can_find_all(show, sample):
    references = [f"{text} ({i})" for i, text in enumerate(sample.references * 250)]
    systems = {f"step {k}": [text[k:] for text in references] for k in range(4)}
    page = show(render_report([CHRF()], systems, [references]))
    assert page.locator("*").count() < 3000
    page.fill("#search", "(2999)")
    assert lines(page) == [3000]


def test_past_its_size_the_page_keeps_the_notable_segments(sample, monkeypatch):
    monkeypatch.setattr(listing, "_LISTED_BYTES", 5000)
    references = sample.references * 10
    outputs = list(references)
    outputs[77] = "Something else."
    html = render_report([CHRF()], {"a": references, "b": outputs}, [references])
    numbers = page_data(html)["numbers"]
    assert 78 in numbers and len(numbers) < 20
    assert f"only the {len(numbers)} most notable segments" in html


def test_a_failed_run_harms_no_file(sample, tmp_path, capsys):
    ref, old, long = tmp_path / "ref", tmp_path / "report.html", tmp_path / "long"
    ref.write_text("a\n")
    old.write_text("the old report")
    long.write_text("word " * 100_000)
    for output, message in [(old, "limit"), (ref, "also an input")]:
        with pytest.raises(SystemExit):
            main(["report", str(ref), "-i", str(long), "-m", "meteor", "-o", str(output)])
        assert message in capsys.readouterr().err
    assert (old.read_text(), ref.read_text()) == ("the old report", "a\n")
    assert len(list(tmp_path.iterdir())) == 3
