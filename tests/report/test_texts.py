"""How the report shows a text: its direction, its fonts, its errors and a search's matches."""

import pytest

from tests.report.reading import lines, page_data, styles, texts
from vecmetric import CHRF, VecDistanceMetric, VecMLPMetric
from vecmetric.report import render_report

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


def test_any_text_stays_text_and_reads_in_its_direction(show):
    systems = dict(zip(NAMES, OUTPUTS, strict=True))
    page = show(render_report([VecDistanceMetric()], systems, [REFERENCES], groups=REFERENCES))
    page.select_option("#order", "+number")
    assert sorted(texts(page, "#scores tbody bdi")) == NAMES
    assert sorted(texts(page, "#distributions bdi")) == NAMES
    assert texts(page, "#listing .reference .text") == REFERENCES
    assert page.locator("h1").count() == 1 and not page.locator("#listing b, bdi *").count()
    assert styles(page, ".reference .text", "direction")[:3] == ["ltr", "rtl", "ltr"]
    page.click("#scores .baseline .name a")
    page.reload()
    assert page.input_value("#system") == NAMES[0]


@pytest.mark.parametrize("language", ["ar", "arb_Arab", ""])
def test_a_url_or_a_long_name_does_not_turn_an_arabic_sentence(show, language):
    references = [
        "https://www.example.org/a/very/long/address/of/a/page انظر هنا",
        "Massachusetts Institute of Technology Media Laboratory يعلن",
    ]
    outputs = [references[0], "It was left in English."]
    page = show(render_report([CHRF()], {"a": outputs}, [references], trg_lang=language))
    page.select_option("#order", "+number")
    assert styles(page, "#listing .text", "direction") == ["rtl", "rtl", "rtl", "ltr"]


@pytest.mark.parametrize(("language", "tag"), [("zh_TW", "zh-TW"), ("zho_Hant", "zh-Hant")])
def test_traditional_chinese_keeps_the_tag_that_chooses_its_fonts(show, language, tag):
    page = show(render_report([CHRF()], {"a": ["骨頭"]}, [["骨頭"]], trg_lang=language))
    assert page.get_attribute("#listing .output .text", "lang") == tag


def test_a_search_marks_its_matches_in_any_typography(show):
    references = ["I DON’T know.", "We don't.", "😀 10\u00a0km – far", "İzmir"]
    sources = ["Weiß nicht.", "Nein.", "Weit.", "Izmir"]
    page = show(render_report([CHRF()], {"a": ["x"] * 4}, [references], sources=sources))
    page.select_option("#order", "+number")
    for query, found, marked in [
        ("don't", [1, 2], ["DON’T", "don't"]),
        ("don’t", [1, 2], ["DON’T", "don't"]),
        ("10 km -", [3], ["10\u00a0km –"]),
        ("izmir", [4], ["Izmir", "İzmir"]),
    ]:
        page.fill("#search", query)
        assert (lines(page), texts(page, ".match")) == (found, marked)
    assert "the source, the references and the output" in page.inner_text("#searched")


def test_every_listed_output_has_the_errors_that_explain_gives(show, sample):
    metric, references = VecMLPMetric(), [*sample.references, "😀 𐌰 He paid 40 euros."]
    outputs = [*sample.worse, "😀 𐌰 He paid 90 euros."]
    page = show(render_report([metric], {"a": outputs}, [references]))
    page.select_option("#order", "+number")
    page.click("#more")
    for row, output, reference in zip(
        page.locator(".output .text").all(), outputs, references, strict=True
    ):
        explanation = metric.explain(output, [reference])
        for selector, spans in ((">", explanation.spans), (".missing", explanation.omissions)):
            shown = row.locator(f":scope {selector} .error").evaluate_all(
                "all => all.map(e => [e.textContent, e.classList[1], e.dataset.cost])"
            )
            assert shown == [[s.text, s.severity, f"−{s.cost:.1f}"] for s in spans]
    page.fill("#search", "paid 9")
    assert texts(page, ".error .match") == ["9"]
    cost = page.locator(".output .error").first.evaluate(
        "e => getComputedStyle(e, '::after').content"
    )
    assert "−" in cost  # It is printed, so it needs no pointer.


def test_marks_fit_text_with_decomposed_letters():
    data = page_data(render_report([VecMLPMetric()], {"a": ["Cafe\u0301 7"]}, [["Café 9"]]))
    start, end, *_ = data["errors"][0][0][0][-1]
    assert data["outputs"][0][0][start:end] == "7"


def test_words_that_are_present_are_not_missing():
    references = ["他说：“我们明天去北京。”", "Yesterday we went to the old market."]
    outputs = ["他说：“我们明天去北京。", "We went to the old market yesterday."]
    for metric in VecDistanceMetric(), VecMLPMetric():
        chinese, moved = page_data(render_report([metric], {"a": outputs}, [references]))["errors"][
            0
        ]
        missing = [omission[0] for omission in chinese[1]]
        # To mlp, a quotation mark costs less than an omission that it marks.
        assert missing == ["”"] or (metric.key == "mlp" and not missing)
        assert moved[1] == []


def test_an_omitted_word_that_the_output_has_elsewhere_comes_with_its_neighbours(show):
    reference = "Room 12 is closed, so please take bus 12 today."
    systems = {"a": ["Room 12 is closed, so please take bus today."]}
    page = show(render_report([VecMLPMetric()], systems, [[reference]]))
    assert texts(page, ".missing span") == ["bus 12 today."]
