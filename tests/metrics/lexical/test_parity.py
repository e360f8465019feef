"""BLEU, chrF and TER against sacreBLEU itself."""

import inspect
import logging
import random

import numpy as np
import pytest
import sacrebleu
from hypothesis import example, given, settings
from hypothesis import strategies as st

import vecmetric
from vecmetric import compat
from vecmetric.kernels import characters, ngrams, startup, tokens
from vecmetric.metrics.lexical.bleu import BLEU, SentenceBLEU

PIECES = [
    *"ab12.,.,-- \n\t'\"(/&<$İΣß我。\u3000\x1c\x85\xa0\u2028\u200b\u2014\u0301\ud800\0😀𠀀٣",
    *["<skipped>", "&amp;", "&quot;", "&lt;", "&gt;", "amp;", "'s", "-\n", " a ", " b ", "1.5"],
]
odd_text = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=24).map("".join)
segments = st.lists(st.tuples(odd_text, odd_text, st.none() | odd_text, odd_text), min_size=1)

CONFIGURATIONS = [
    ("BLEU", {}),
    ("BLEU", {"lowercase": True, "smooth_method": "floor", "effective_order": True}),
    ("BLEU", {"tokenize": "zh", "smooth_method": "add-k", "max_ngram_order": 6}),
    ("BLEU", {"tokenize": "char", "smooth_method": "none", "effective_order": True}),
    ("BLEU", {"tokenize": "none", "max_ngram_order": 1}),
    ("BLEU", {"tokenize": "intl", "smooth_method": "add-k", "smooth_value": 0.5}),
    ("CHRF", {}),
    ("CHRF", {"word_order": 2, "lowercase": True}),
    ("CHRF", {"char_order": 1, "word_order": 1, "whitespace": True, "beta": 3}),
    ("CHRF", {"char_order": 0, "word_order": 3, "eps_smoothing": True}),
    ("TER", {}),
    ("TER", {"case_sensitive": True, "no_punct": True}),
    ("TER", {"normalized": True}),
    ("TER", {"normalized": True, "no_punct": True, "asian_support": True}),
]
every_configuration = pytest.mark.parametrize(("name", "options"), CONFIGURATIONS, ids=str)


@pytest.fixture(autouse=True, scope="module")
def kernels_only():
    startup.paid()


def both(name, **options):
    """Our metric, which fails if it falls back on the inherited counting, and sacreBLEU's."""
    ours = getattr(vecmetric, name)(**options)
    ours._compute_segment_statistics = None
    return ours, getattr(sacrebleu, name)(**options)


def assert_same_rows(name, hypotheses, references, **options):
    ours, theirs = both(name, **options)
    expected = theirs._extract_corpus_statistics(hypotheses, references)
    rows = ours.statistics(hypotheses, references)
    assert rows.tolist() == expected
    scores = [theirs._compute_score_from_stats(row).score for row in expected]
    assert ours.score_rows(rows).tolist() == scores


def described(score):
    return type(score), repr(vars(score))


@every_configuration
@settings(max_examples=60)
@given(segments)
def test_statistics_of_odd_text(name, options, segments):
    hypotheses, *references = zip(*segments, strict=True)
    assert_same_rows(name, hypotheses, references, **options)
    assert_same_rows(name, hypotheses, references[:1], **options)


@pytest.mark.parametrize("tokenizer", ["13a", "zh", "char", "none"])
@settings(max_examples=300)
@given(odd_text | st.text("1.,-a ", max_size=10))
@example("1.,2 a..1 1...2 .5 5. -1-2")
def test_compiled_tokenizers(tokenizer, text):
    ours, theirs = both("BLEU", tokenize=tokenizer)
    assert ours.prepare([text], None).lists() == [theirs._preprocess_segment(text).split()]


@every_configuration
def test_scores_and_signatures(name, options, sample):
    ours, theirs = both(name, **options)
    for references in [sample.references], [sample.references, sample.worse]:
        arguments = sample.hypotheses, references
        assert described(ours.corpus_score(*arguments)) == described(
            theirs.corpus_score(*arguments)
        )
        assert str(ours.get_signature()) == str(theirs.get_signature())
        arguments = sample.hypotheses[3], [stream[3] for stream in references]
        assert described(ours.sentence_score(*arguments)) == described(
            theirs.sentence_score(*arguments)
        )


@every_configuration
@settings(max_examples=15)
@given(st.lists(odd_text, min_size=1, max_size=5), st.lists(odd_text, min_size=1, max_size=5))
def test_pairwise_scores(name, options, hypotheses, references):
    ours, theirs = both(name, **options)
    expected = [[theirs.corpus_score([h], [[r]]).score for r in references] for h in hypotheses]
    assert ours.pairwise_scores(hypotheses, references).tolist() == expected


@pytest.mark.parametrize("metric", ["BLEU", "CHRF", "SentenceBLEU"])
def test_pairwise_scores_over_many_tiles(metric):
    rng, metric = random.Random(0), getattr(vecmetric, metric)()
    texts = [" ".join(rng.choices("abcd", k=rng.randrange(15))) for _ in range(700)]
    grid = metric.pairwise_scores(texts[:100], texts)
    for i in (0, 50, 99):
        assert grid[i].tolist() == metric.segment_scores([texts[i]] * 700, [texts]).tolist()


@pytest.mark.parametrize(
    ("length", "reference_length", "words"),
    [(12, 12, 3), (20, 25, 8), (60, 70, 40), (120, 90, 300), (2, 150, 9), (150, 3, 9), (40, 40, 2)],
)
def test_ter_shifts_band_and_candidate_limit(length, reference_length, words):
    rng = random.Random(length)
    hypotheses, references = [], []
    for _ in range(max(2, 500 // max(length, reference_length) // 2)):
        text = [str(rng.randrange(words)) for _ in range(max(length, reference_length))]
        references.append(" ".join(text[:reference_length]))
        for _ in range(3):
            a, b, c = sorted(rng.choices(range(len(text)), k=3))
            text[a:c] = text[b:c] + text[a:b]
        hypotheses.append(" ".join(text[:length]))
    assert_same_rows("TER", hypotheses, [references])


@pytest.mark.parametrize("name", ["BLEU", "CHRF"])
def test_a_whole_document_is_one_segment(name):
    rng = random.Random(1)
    first, second = (" ".join(str(rng.randrange(300)) for _ in range(60_000)) for _ in range(2))
    assert_same_rows(name, [first], [[second]])


def test_no_result_rests_on_hashes(sample):
    texts = sample.hypotheses + sample.references
    prepared = tokens.tokenize(texts, characters.SPACED)
    colliding = prepared._replace(hashes=np.zeros_like(prepared.hashes))
    left = np.arange(len(sample.hypotheses))
    spans = np.add.outer(left + len(left), (-1, 0))  # Two texts each: both ends are included.
    expected = ngrams.bleu_rows(prepared, prepared, left, spans, 4)
    assert (ngrams.bleu_rows(colliding, colliding, left, spans, 4) == expected).all()
    assert (tokens.first_occurrences(colliding) == tokens.first_occurrences(prepared)).all()


@every_configuration
def test_small_jobs_give_the_same_without_kernels(name, options, sample, monkeypatch):
    metric, references = getattr(vecmetric, name)(**options), [sample.references, sample.worse]

    def results():
        return (
            metric.system_statistics([sample.hypotheses, sample.worse], references).tolist(),
            metric.segment_scores(sample.hypotheses, references).tolist(),
            described(metric.corpus_score(sample.hypotheses, references)),
            described(metric.sentence_score(sample.hypotheses[0], sample.references[:2])),
        )

    compiled = results()
    monkeypatch.setattr(startup, "_START_SECONDS", float("inf"))
    metric.prepare = None
    assert results() == compiled


def test_a_subclass_keeps_its_own_preprocessing():
    class Blind(BLEU):
        def _preprocess_segment(self, sent):
            return sent.replace("x", "d")

    assert Blind().corpus_score(["a b c x"], [["a b c d"]]).score == pytest.approx(100)


@pytest.mark.parametrize("name", compat.__all__)
def test_functions(name, sample):
    ours, theirs = getattr(compat, name), getattr(sacrebleu, name)
    defaults = [
        [(p.name, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (ours, theirs)
    ]
    assert defaults[0] == defaults[1]
    arguments = sample.hypotheses, [sample.references]
    if name.startswith("sentence"):
        arguments = sample.hypotheses[0], sample.references[:1]
    flipped = [{key: not value} for key, value in defaults[0] if isinstance(value, bool)]
    for options in [{}, *flipped]:
        assert described(ours(*arguments, **options)) == described(theirs(*arguments, **options))


@pytest.mark.parametrize("name", ["BLEU", "CHRF", "TER"])
def test_intervals(name, sample):
    ours, theirs = both(name, references=[sample.references])
    a, b = (metric.corpus_score(sample.hypotheses, None, 200) for metric in (ours, theirs))
    assert (a._mean, a._ci) == pytest.approx((b._mean, b._ci), abs=1e-3)
    assert str(ours.get_signature()) == str(theirs.get_signature())


@pytest.mark.parametrize("code", ["zh", "zh-CN", "zh_CN", "zho_Hans"])
def test_chinese_by_any_code(code):
    metric = BLEU(trg_lang=code)
    assert metric.corpus_score(["我今天很高兴"], [["我今天很开心"]]).score > 40
    assert "tok:zh" in str(metric.get_signature())


def test_sentbleu_is_the_mean_of_sentence_bleu(sample):
    references = [sample.references, sample.worse]
    scores = [
        sacrebleu.sentence_bleu(hypothesis, alternatives).score
        for hypothesis, *alternatives in zip(sample.hypotheses, *references, strict=True)
    ]
    score = SentenceBLEU().corpus_score(sample.hypotheses, references)
    assert score.score == pytest.approx(np.mean(scores))


def test_tokenized_text_is_warned_about(caplog):
    lines = ["a b ."] * 100
    with caplog.at_level(logging.WARNING):
        BLEU(force=True).corpus_score(lines, [lines])
        assert "tokenized" not in caplog.text
        BLEU().corpus_score(lines, [lines])
    assert "tokenized" in caplog.text


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("BLEU", "tokenize", "14a"),
        ("BLEU", "smooth_method", "add"),
        ("BLEU", "max_ngram_order", 0),
        ("CHRF", "char_order", 0),
        ("CHRF", "word_order", -1),
    ],
)
def test_bad_options_are_named(name, option, value):
    with pytest.raises(ValueError, match=f"{option}.*{value}"):
        getattr(vecmetric, name)(**{option: value})


@pytest.mark.parametrize(
    ("name", "options", "step"), [("BLEU", {}, 1), ("CHRF", {"word_order": 2}, 1), ("TER", {}, 40)]
)
def test_wmt_systems(name, options, step, data):
    def lines(path):
        return path.read_text(encoding="utf-8").split("\n")[:-1][::step]

    for folder in sorted(path for path in (data / "systems").iterdir() if path.is_dir()):
        references = [lines(path) for path in sorted(folder.glob("ref*.txt"))]
        language = {"trg_lang": folder.name[-2:]} if name == "BLEU" else {}
        ours, theirs = both(name, references=references, **options, **language)
        for path in sorted(folder.glob("*.txt")):
            if not path.name.startswith(("ref", "src")):
                expected = theirs._extract_corpus_statistics(lines(path), None)
                assert ours.statistics(lines(path), None).tolist() == expected, path
