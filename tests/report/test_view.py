"""Using the report: its address, the keyboard, a phone's width and the dark theme."""

import pytest

from tests.report.reading import lines, styles, texts
from vecmetric import BLEU, CHRF, TER
from vecmetric.report import render_report

NAMES = [f"transformer_big_de_en_checkpoint_{step}0000" for step in (1, 2, 3)]


@pytest.fixture(scope="module")
def html(sample):
    outputs = sample.worse * 3, sample.hypotheses * 3, sample.hypotheses + sample.worse * 2
    return render_report(
        [CHRF(), BLEU(), TER()],
        dict(zip(NAMES, outputs, strict=True)),
        [sample.references * 3],
        sources=sample.sources * 3,
        groups=["news", "speech", "social"] * len(sample.worse),
    )


def view(page):
    """The controls, and what the page lists."""
    values = page.locator("select, input").evaluate_all("all => all.map(e => e.value)")
    return values, lines(page), texts(page, "#listing .output .role, #pair td, #groups td")


def test_the_address_holds_the_view(show, html):
    page = show(html)
    steps = [
        lambda: page.select_option("#system", NAMES[2]),
        lambda: page.select_option("#order", "+score"),
        lambda: page.select_option("#metric", "TER"),
        lambda: page.locator("#search").press_sequentially("#24"),
    ]
    earlier = []
    for step in steps:
        earlier.append(view(page))
        step()
    chosen, address = view(page), page.url
    assert chosen[1] == [24]
    page.reload()
    assert view(page) == chosen
    page.click("nav a[href='#signatures']")
    assert view(page) == chosen
    for expected in [chosen, *reversed(earlier)]:
        page.go_back()
        assert view(page) == expected
    page.goto("about:blank")
    page.goto(address)
    assert view(page) == chosen
    assert 0 <= page.locator("#segments").bounding_box()["y"] < 20
    page.goto(address.split("#")[0] + "#system=gone&order=x&shown=-1&group=9&constructor=1")
    assert view(page) == earlier[0]


def test_choosing_the_baseline_keeps_the_order(show, html):
    page = show(html)
    page.select_option("#order", "-gain")
    page.select_option("#system", NAMES[0])
    assert (page.input_value("#order"), page.input_value("#against")) == ("-gain", NAMES[1])
    assert texts(page, "#listing .output .role")[:2] == [f"{NAMES[0]} baseline", NAMES[1]]


def test_the_keyboard_reaches_p_values_and_keeps_its_focus(show, html):
    page = show(html)
    page.locator("#scores a.gap").last.press("Enter")
    assert page.evaluate("document.activeElement.id") == "pair"
    assert page.input_value("#pair-system") == NAMES[2]
    assert page.locator("#pair .p").first.is_visible()
    page.locator("#more").press("Enter")
    assert page.evaluate("document.activeElement.id") == "more"
    page.keyboard.press("Enter")  # The list is now whole, and the button goes.
    assert page.evaluate("document.activeElement.textContent") == str(lines(page)[20])


def test_nothing_is_cut_off_on_a_phone(show, html):
    page = show(html)
    page.set_viewport_size({"width": 390, "height": 800})
    outside = page.locator("main :not(#groups table, #groups table *, option)").evaluate_all(
        "all => all.filter(e => e.getBoundingClientRect().right > 390).map(e => e.outerHTML)"
    )
    assert outside == []
    assert page.locator("#listing .text").first.bounding_box()["width"] > 330
    assert page.locator("#lengths text").first.bounding_box()["height"] >= 11


def test_the_page_follows_a_dark_theme(show, html):
    page = show(html)

    def brightness(selector, name):
        return sum(map(int, styles(page, selector, name)[0][4:-1].split(","))) / 3

    assert brightness("section", "backgroundColor") > 200
    page.emulate_media(color_scheme="dark")
    assert brightness("section", "backgroundColor") < 50
    assert min(brightness("h1", "color"), brightness("svg text", "fill")) > 150
