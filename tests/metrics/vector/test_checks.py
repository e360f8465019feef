"""The exact checks fail on what is wrong, in any notation, and on nothing that is right."""

import math
import random
from itertools import product
from operator import attrgetter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vecmetric
from vecmetric import VecDistanceMetric, VecMLPMetric
from vecmetric.kernels.text import code_points
from vecmetric.metrics.vector import checks
from vecmetric.metrics.vector.checks import language, negation, repeats
from vecmetric.metrics.vector.checks.failure import MAJOR
from vecmetric.text.typography import normalize

HARMLESS = """
It costs 1,000 euros | It costs 1.000 euros | It costs 1000 euros | Cela coûte 1 000 € | 1000欧元
1,234.5 | 1.234,5 | 1234.50 | 1'234.5 | ١٢٣٤٫٥ | १२३४.५ | ๑๒๓๔.๕ | １２３４．５
We saw 7 cats | We saw seven cats | Näimme seitsemän kissaa | 我们看到七只猫
7 cats and twenty dogs | seven cats and 20 dogs | 七只猫和20只狗
2.5 million people | 2,500,000 people | 250万人 | 2,5 Mio. Menschen
2.5 million people | 25 lakh people | 25,00,000 | 250만 명
2.5 million people | 2,5 miljoonaa ihmistä | 2.5m people
$1.2 billion | 12亿美元 | 1,2 Milliarden Dollar | $1.2bn | 1,2 млрд долларов
120,350,000 | 1億2035万 | 120.35 million
on 3 May 2019 | am 3.5.2019 | 2019-05-03 | 2019年5月3日 | 05/03/2019 | 二〇一九年五月三日
at 3:30 pm | um 15.30 Uhr | à 15h30 | at 15:30 | 下午3点30分
at 3 p.m. | um 15 Uhr | at 15:00 | um 15.00 Uhr
the 2019-20 season | die Saison 2019/2020 | 2019至2020赛季
in the 1990s | in den 90er Jahren | 20世纪90年代
It is -5 degrees | It is minus 5 degrees | It is −5 degrees | 零下5度 | 5 degrees below zero
pages 5-10 | pages 5 to 10 | pages 5 - 10
2,5 mg | 2.5 milligrams | 2.5毫克 | 2,5 мг | 0.0025 g
10 miles away | 16 km entfernt
Hi {name}, <b>%d</b> of %s | <b>%1$d</b> von %2$s, hallo {name}
<a href="x.html" title="Home">a</a><br> | <a title="Start" href="x.html">b</a><br/>
It is not possible | It is impossible | It isn't possible
We did not see anyone | We saw no one | We did see no one
a 5%ige Lösung | a 5% solution
Go on, go on, go on, go on! | Weiter so, weiter so, weiter so, weiter so!
"""
TRAIN = "The train leaves from platform 7 today."
FILES = "Hello {name}, see <b>%d</b> files."
WRONG = [
    (TRAIN.replace("7", "9"), TRAIN, "9"),
    (TRAIN.replace("7", "70"), TRAIN, "70"),
    (TRAIN.replace(" 7", ""), TRAIN, "7"),
    ("Take 25 mg", "Take 2.5 mg", "25 mg"),
    ("Take 5.2 mg", "Take 2.5 mg", "5.2 mg"),
    ("Täglich 2,5 g.", "Täglich 2,5 mg.", "2,5 g"),
    ("每天2.5克", "2.5 mg a day", "2.5克"),
    ("It costs €5", "It costs $5", "€5"),
    ("We sold 3000 cars", "We sold 3 cars", "3000"),
    ("3 billion people", "3 million people", "3 billion"),
    ("25万人", "2.5 million people", "25万"),
    ("Es sind 5 Grad.", "Es sind -5 Grad.", "5"),
    ("气温为-5度", "气温为5度", "-5"),
    ("في عام ٢٠١٨", "in 2019", "٢٠١٨"),
    ("am 4.5.2019", "on 3 May 2019", "4.5.2019"),
    ("at 4:30 pm", "um 15.30 Uhr", None),
    ("It is leaving today.", "It is not leaving today.", "not"),
    ("Er kommt heute nicht.", "Er kommt heute.", "nicht"),
    ("我们今天不去学校", "我们今天去学校", "不"),
    ("5 and 5", "5 and 7", "5"),
    (FILES.replace("name", "Name"), FILES, "{Name}"),
    (FILES.replace("%d", "%s"), FILES, "%s"),
    (FILES.replace("</b>", ""), FILES, "</b>"),
    ("Hello {name}, see </b>%d<b> files.", FILES, "</b>"),
    (f"{TRAIN[:-9]}. {TRAIN[:-9]}.", TRAIN[:-9], TRAIN[:-9]),
    ("Good morning! Good morning!", "Guten Morgen!", "Good morning"),
    ("我今天很高兴。我今天很高兴。", "I am happy today.", "我今天很高兴"),
]


def failed(*texts):
    texts = list(map(normalize, texts))
    found = checks.failures(*map(checks.Facts, texts))
    return [texts[side][start:stop] for side, start, stop, _ in found]


@pytest.mark.parametrize("line", HARMLESS.strip().splitlines())
def test_another_notation_is_no_error(line):
    first, *others = line.split(" | ")
    assert [text for text in others if failed(first, text) or failed(text, first)] == []


@pytest.mark.parametrize(("hypothesis", "other", "marked"), WRONG)
def test_an_error_is_found(hypothesis, other, marked):
    found = failed(hypothesis, other)
    assert found == [marked] if marked else found


def test_a_text_that_is_compared_many_times_fails_as_a_new_one_would():
    texts = [text for hypothesis, other, _ in WRONG for text in (hypothesis, other)]
    texts = list(map(normalize, [*texts, "five and seven", "minus 5 at 3 pm"]))
    kept = {text: checks.Facts(text) for text in texts}
    for a, b in product(kept, kept):
        assert checks.failures(kept[a], kept[b]) == checks.failures(*map(checks.Facts, (a, b)))


def assert_the_screen_misses_nothing(texts):
    screened = checks.FactList(texts, code_points(texts))
    whole = list(map(checks.Facts, texts))
    for i, facts in enumerate(whole):
        for part in "markup", "repeats", "numbers.found", "negators.count":
            assert attrgetter(part)(screened[i]) == attrgetter(part)(facts), texts[i]
    left, right = map(list, zip(*product(range(len(texts)), repeat=2), strict=True))
    failing = {k for k, i in enumerate(left) if checks.failures(whole[i], whole[right[k]])}
    assert failing <= set(screened.suspects(left, screened, right))


PIECES = [*negation.WORDS, *negation.CHARACTERS, "n't", *"    .a_'5٣²{}<b>%s我のก\u0301\u200dßẞİ"]


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.characters()).map("".join), min_size=1))
def test_the_screen_misses_nothing(texts):
    assert_the_screen_misses_nothing(texts[:4])


def test_the_screen_misses_no_repeat():
    rng, texts = random.Random(0), []
    for _ in range(1500):
        units = rng.choice(
            ["ab", "abcdefgh", "我的朋友很高兴", "กขคงจ", ["ß", "SS", "σ", "Σ", "x"]]
        )
        words = rng.choices(units, k=rng.randrange(2, 40))
        start, place = sorted(rng.choices(range(len(words) + 1), k=2))
        words[place:place] = words[start : start + rng.randrange(30)]
        texts.append(rng.choice([" ", " ", ", ", ""]).join(words))
        assert_the_screen_misses_nothing(texts[-1:])
    assert 300 < sum(bool(repeats.suspicious(text)) for text in texts) < 1200


def test_the_screen_clears_ordinary_text():
    texts = ["The notes on the note were noted.", "Привет, мир!", "我的朋友很高兴。", ""]
    screened, each = checks.FactList(texts, code_points(texts)), [0, 1, 2, 3]
    assert screened.suspects(each, screened, each[::-1]) == []


def test_a_wrong_number_does_not_hide_a_wrong_unit():
    assert len(failed("Take 4 g", "Take 2.5 mg")) == 2


@given(*[st.text("0019٣²., -:'%万千十多mg$<>{}/", max_size=25)] * 2)
def test_any_text_is_read_and_agrees_with_itself(first, second):
    assert all(failed(first, second))
    assert not failed(f"Yes {first}", f"No {first}")


@pytest.mark.parametrize("kind", [VecMLPMetric, VecDistanceMetric])
def test_a_failure_costs_a_fixed_share_and_makes_a_major_span(kind, tmp_path):
    metric, reference = kind(), "Nehmen Sie täglich 2,5 mg ein."
    wrong, paraphrase = "Nehmen Sie  täglich ２,5 g ein.", "Nehmen Sie jeden Tag 2,5 mg ein."
    found = metric.explain(wrong, [reference])
    assert [(span.text, span.severity) for span in found.spans] == [("２,5 g", "major")]
    assert found.score < metric.sentence_score(paraphrase, [reference]).score
    assert metric.pairwise_scores([wrong], [reference])[0, 0] == pytest.approx(found.score)

    metric.save(tmp_path)
    assert "checks:2" in str(vecmetric.load(tmp_path).get_signature())
    config, arrays = metric.state()
    del config["checks"]
    older = kind.restore(config, arrays)
    score = older.sentence_score(wrong, [reference]).score
    assert found.score == pytest.approx(score * math.exp(-MAJOR))
    assert "checks" not in str(older.get_signature())


SOURCE = "The council did not approve the new bridge on Thursday."


@pytest.mark.parametrize(
    ("hypothesis", "source", "target", "rejected"),
    [
        ("Der Rat hat die neue Brücke am Donnerstag nicht genehmigt.", SOURCE, "de", False),
        ("Le conseil n'a pas approuvé le nouveau pont jeudi.", SOURCE, "de", True),
        ("Le conseil n'a pas approuvé le nouveau pont jeudi.", SOURCE, "", False),
        ("市议会周四没有批准这座新桥。", SOURCE, "ja", True),
        ("Vijeće u četvrtak nije odobrilo novi most.", SOURCE, "bs", False),
        (SOURCE.lower(), SOURCE, "de", True),
        (SOURCE, SOURCE, "", True),
        (SOURCE, SOURCE, "en", False),
        ("New York Stock Exchange Group", "New York Stock Exchange Group", "de", False),
        ("https://example.org/the-new-bridge", "https://example.org/the-new-bridge", "de", False),
        ("Okay, super!", "Fine, great!", "de", False),
    ],
)
def test_copies_and_other_languages_are_rejected(hypothesis, source, target, rejected):
    assert bool(language.failures(hypothesis, source, target)) == rejected


def test_an_unknown_language_is_not_checked():
    with pytest.warns(UserWarning, match="does not know 'xx'"):
        assert language.identifiable("xx") == ""


def test_quality_estimation_applies_them():
    metric = vecmetric.VecQEMetric(trg_lang="de-DE")
    outputs = [
        "Der Rat hat die neue Brücke nicht genehmigt.",
        "Le conseil a refusé le nouveau pont.",
    ]
    good, french, copy = metric.explain_corpus([*outputs, SOURCE], sources=[SOURCE] * 3)
    assert good.score > 1 > max(french.score, copy.score)
    assert [(span.text, span.severity) for span in french.spans] == [(outputs[1], "major")]
    assert "langid:py3langid" in str(metric.get_signature())
    assert "lang:de" in str(metric.get_signature())


GERMAN = "Der Rat hat die neue Brücke am Donnerstag nicht genehmigt."


@pytest.mark.parametrize(
    ("hypothesis", "reference", "rejected"),
    [
        ("Rada ve čtvrtek nový most neschválila.", GERMAN, True),
        ("市议会周四没有批准这座新桥。", GERMAN, True),
        (SOURCE, GERMAN, True),
        ("Donnerstags wurde jener Neubau vom Gremium abgelehnt.", GERMAN, False),
        ("Der Rat hat die neue Brücke nicht genehmigt, according to the press.", GERMAN, False),
        ("Rada vo štvrtok nový most neschválila.", "Zastupitelé novou lávku zamítli.", False),
        ("Non, merci.", GERMAN, False),
        (SOURCE, "Nein.", False),
        ("12 345", "", False),
    ],
)
def test_another_language_than_the_references_is_rejected(hypothesis, reference, rejected):
    assert bool(language.compare(hypothesis, reference)) == rejected


def test_accurate_gives_a_right_translation_into_the_wrong_language_nothing():
    outputs = [
        "Am Donnerstag lehnte der Rat die neue Brücke ab.",
        "Rada ve čtvrtek most neschválila.",
    ]
    good, czech = VecMLPMetric("accurate").segment_scores(outputs, [[GERMAN] * 2])
    assert good > 30 and czech < 1


def test_doubling_a_negator_does_not_hide_the_loss_of_another():
    reference = "He did not come, and after a long and rainy week at home she did not call us."
    dropped = reference.replace("not call", "call")
    assert failed(dropped.replace("not", "not not"), reference) == failed(dropped, reference) != []
