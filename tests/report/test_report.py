"""The report, as the command writes it and as Chromium shows it."""

import base64
import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import sacrebleu

from vecmetric import BLEU, CHRF, TER, VecDistanceMetric
from vecmetric.cli import main
from vecmetric.report import listing, render_report

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "</script><!-- <b>bold</b> &amp; {{ 7 * 7 }} $x^2$ \"' <h1>"
NAMES = ["<i>base</i> & $a_$", "系统 ב"]
REFERENCES = [
    MARKUP,
    "Google أعلنت الشركة عن هاتف جديد أمس.",
    "我今天很高兴。",
    "😀 𐌰 red apples",
    "x",
]
OUTPUTS = [
    [MARKUP, "Google كشفت الشركة عن هاتف أمس.", "我今天很开心。", "😀 𐌰 apples", "y"],
    [MARKUP + " more", REFERENCES[1], "他昨天很高兴。", "😀 𐌰 green apples", ""],
]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("there is no chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails the test if it has an error or loads anything else."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))

    def show(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield show
    page.close()
    assert not faults


def page_data(html):
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', html, re.S)[1])


def lines(page):
    numbers = page.locator("#listing tbody tr:first-child .number").all_text_contents()
    return [int(number) for number in numbers]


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
    outputs = sample.worse, sample.hypotheses
    assert page.locator("#scores tbody .name").all_text_contents() == ["system-b", "system-a"]
    metrics = sacrebleu.BLEU(), sacrebleu.CHRF(), VecDistanceMetric()
    expected = [f"{m.corpus_score(o, references).score:.1f}" for o in outputs for m in metrics]
    assert page.locator("#scores .score").all_text_contents() == expected
    verdicts = metrics[2].compare(sample.hypotheses, sample.worse, references).tolist()
    counts = page.locator(".outcomes div small").all_text_contents()
    assert counts == [str(verdicts.count(verdict)) for verdict in (1, 0, -1)]
    page.click("#scores th:has-text('chrF2')")
    assert page.locator("#scores tbody .name").first.text_content() == "system-a"
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [True] * 2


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


def test_any_text_stays_text_and_reads_in_its_direction(show):
    html = render_report(
        [VecDistanceMetric()], dict(zip(NAMES, OUTPUTS, strict=True)), [REFERENCES]
    )
    page = show(html)
    page.select_option("#order", "+number")
    assert page.locator("#scores tbody .name").all_text_contents() == NAMES
    assert page.locator("#listing .reference .text").all_text_contents() == REFERENCES
    assert page.locator("h1").count() == 1 and not page.locator("#listing b, .name i").count()
    directions = "all => all.map(cell => getComputedStyle(cell).direction)"
    assert page.locator(".reference .text").evaluate_all(directions)[:3] == ["ltr", "rtl", "ltr"]
    for image in re.findall(r"base64,([^\"]+)", html):
        assert NAMES[1] in ElementTree.fromstring(base64.b64decode(image)).itertext()

    own = page.locator("#listing tbody").nth(3).locator(".output .text")
    assert own.first.text_content() == OUTPUTS[1][3]
    assert "for “red”" in own.first.locator("mark:text-is('green')").get_attribute("title")
    assert own.last.locator(".missing mark").all_text_contents() == ["red"]


def test_marks_fit_text_with_decomposed_letters():
    html = render_report([VecDistanceMetric()], {"a": ["Cafe\u0301 noir"]}, [["Café blanc"]])
    data = page_data(html)
    start, stop, *_ = data["costs"][0]["0"][0][-1]
    assert data["outputs"][0][0][start:stop] == "noir"


def test_a_lower_ter_wins(show, sample):
    systems = {"base": sample.worse, "perfect": sample.references, "same": sample.worse}
    page = show(render_report([TER()], systems, [sample.references]))
    assert page.locator("#scores .best").all_text_contents() == ["0.0"]
    assert page.locator("#scores .gap.better").count() == 1
    assert page.locator("#scores .gap").last.get_attribute("title") == "p = 1.000"
    n = str(len(sample.worse))
    assert page.locator(".outcomes div small").all_text_contents() == [n, "0", "0", "0", n, "0"]
    assert page.locator("#listing .better").count() and not page.locator("#listing .worse").count()


def test_one_system_of_one_segment(show):
    page = show(render_report([BLEU()], {"only": ["a b"]}, [["a b c"], [None]]))
    assert page.text_content("h1") == "1 system on 1 segment"
    assert page.locator("#listing .text").all_text_contents() == ["", "a b c", "a b"]


def test_a_large_page_draws_a_few_segments_and_can_find_all(show, sample):
    references = [f"{text} ({i})" for i, text in enumerate(sample.references * 250)]
    systems = {f"step {k}": [text[k:] for text in references] for k in range(16)}
    page = show(render_report([CHRF()], systems, [references]))
    assert page.locator("*").count() < 2000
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
