"""METEOR: its alignment against brute force, its stages, and WordNet's layouts."""

import pickle
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, product

import numpy as np
import pytest
import Stemmer
from hypothesis import given, settings
from hypothesis import strategies as st

from vecmetric import METEOR
from vecmetric.backends import Backend, Embedded
from vecmetric.metrics import make_metric
from vecmetric.metrics.lexical.wordnet import find_wordnet

# Not transitive: b shares a synset with a and with c.
SYNSETS = {"a": [1], "b": [1, 2], "c": [2], "d": [2, 3], "run": [3], "runs": [3], "mouse": [1]}
WORDS = ["a", "b", "c", "d", "run", "runs", "running"]


@pytest.fixture(scope="module")
def tiny_wordnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wordnet")
    for part in ("noun", "verb", "adj", "adv"):
        (folder / f"index.{part}").write_text("  1 The licence\n")
        (folder / f"{part}.exc").write_text("")
    (folder / "noun.exc").write_text("mice mouse\n")
    (folder / "index.noun").write_text(
        "".join(
            f"{word} n {len(ids)} 1 @ {len(ids)} 0 {' '.join(f'{i:08}' for i in ids)}  \n"
            for word, ids in SYNSETS.items()
        )
    )
    return folder


def meteor(hypothesis, reference, **options):
    return METEOR(**options).sentence_score(hypothesis, [reference]).score


def counts(metric, hypothesis, reference):
    prepared = metric.prepare([" ".join(hypothesis), " ".join(reference)], None)
    return tuple(metric._match_counts(prepared, prepared, [0], [1])[0, :2])


def chunks(links):
    return sum((i - 1, j - 1) not in links for i, j in links)


def best_extensions(links, hypothesis, reference, match):
    """Every best way to add one stage's links, out of all the ways."""
    ways = [links]
    for i in set(range(len(hypothesis))) - {i for i, _ in links}:
        ways += [
            way | {(i, j)}
            for way in ways
            for j in set(range(len(reference))) - {j for _, j in way}
            if match(hypothesis[i], reference[j])
        ]

    def rank(way):
        crossings = sum((a - c) * (b - d) < 0 for (a, b), (c, d) in combinations(way, 2))
        return -len(way), crossings, chunks(way)

    best = min(map(rank, ways))
    return [way for way in ways if rank(way) == best]


def brute_force(hypothesis, reference, stages):
    ways = [frozenset()]
    for match in stages:
        ways = [new for way in ways for new in best_extensions(way, hypothesis, reference, match)]
    return {(len(way), chunks(way)) for way in ways}


def sentences(words, longest):
    return st.lists(st.sampled_from(words), max_size=longest)


@settings(max_examples=400)
@given(sentences("abcd", 8), sentences("abcd", 8))
def test_equal_words_align_as_by_brute_force(hypothesis, reference):
    expected = brute_force(hypothesis, reference, [str.__eq__])
    assert {counts(METEOR(), hypothesis, reference)} == expected


@settings(max_examples=400)
@given(sentences(WORDS, 5), sentences(WORDS, 7))
def test_three_stages_align_as_by_brute_force(tiny_wordnet, hypothesis, reference):
    stages = [
        str.__eq__,
        lambda a, b: a[:3] == b[:3],
        lambda a, b: set(SYNSETS.get(a, [])) & set(SYNSETS.get(b, [])),
    ]
    found = counts(METEOR(synonyms=tiny_wordnet), hypothesis, reference)
    assert found in brute_force(hypothesis, reference, stages)


def test_formula():
    assert meteor("the cat sat", "the cat sat on the mat") == pytest.approx(51.7, abs=0.05)
    expected = 100 * 0.5 / (0.5 * 1 + 0.5 * 0.5) * (1 - 0.2 * (2 / 2) ** 1)
    assert meteor("b a", "a b c d", alpha=0.5, beta=1, gamma=0.2) == pytest.approx(expected)


def test_every_english_word_matches_those_with_its_stem():
    """Words that open differently are never stemmed, which must lose no match."""
    starts = ["".join(letters) for n in (1, 2, 3) for letters in product("adeiklnosuyY", repeat=n)]
    endings = ["", "s", "ed", "ing", "ings", "edly", "ies", "ied", "ying", "ly", "e", "eed", "ness"]
    words, stem, first = [a + b for a in starts for b in endings], Stemmer.Stemmer("en"), {}
    partners = list(map(first.setdefault, stem.stemWords(words), words))
    assert (METEOR(lowercase=False).segment_scores(words, [partners]) == 50).all()


@pytest.mark.parametrize("synonyms", [False, True])
def test_sentence_calls_on_several_threads_score_as_a_corpus_does(tiny_wordnet, synonyms):
    """Short jobs reuse their memory, and a corpus gets its own."""
    rng, metric = random.Random(0), METEOR(synonyms=synonyms and tiny_wordnet)
    hypotheses, references = (
        [" ".join(rng.choices(WORDS, k=rng.choice([0, 3, 10, 40]))) for _ in range(300)]
        for _ in range(2)
    )
    with ThreadPoolExecutor(4) as pool:
        scores = pool.map(metric.sentence_score, hypotheses, ([text] for text in references))
    expected = metric.segment_scores(hypotheses, [references])
    assert [score.score for score in scores] == expected.tolist()


def test_a_lone_surrogate_is_a_sign():
    assert meteor("\ud800 runs", "\ud801 run", trg_lang="de") == 25


def test_stemming_follows_the_language():
    assert meteor("running", "runs") == 50
    assert meteor("running", "runs", stem=False) == 0
    assert meteor("книгами", "книга") == 0
    assert meteor("книгами", "книга", trg_lang="rus_Cyrl") == 50
    assert "stem:none" in str(METEOR(trg_lang="zh").get_signature())


@pytest.mark.parametrize("unit", ["a", "a b", "the cat sat on the mat ."])
@pytest.mark.parametrize(("times", "reference_times"), [(1400, 700), (700, 1400), (1400, 1399)])
def test_long_repetitive_text(unit, times, reference_times):
    words = unit.split()
    matches, pieces = counts(METEOR(), words * times, words * reference_times)
    assert matches == len(words) * min(times, reference_times)
    assert (pieces / matches) ** 3 < 0.02


@pytest.mark.parametrize("words", [2, 20, 500])
def test_the_beam_matches_every_word_that_it_can(words):
    rng = random.Random(words)
    a, b = ([str(rng.randrange(words)) for _ in range(n)] for n in (900, 600))
    assert counts(METEOR(), a, b)[0] == sum(min(a.count(w), b.count(w)) for w in set(a))


def test_many_synonyms_stay_one_to_one(tiny_wordnet):
    metric = METEOR(synonyms=tiny_wordnet)
    assert counts(metric, ["a"] * 3000, ["b"] * 3000)[0] > 2900
    assert counts(metric, ["a"] * 300, ["b"] * 10)[0] == 10


def test_installed_wordnet_is_used_only_when_asked_for():
    try:
        find_wordnet()
    except FileNotFoundError:
        pytest.skip("WordNet is not installed")
    assert meteor("big", "large") == 0
    for pair in [("big", "large"), ("cars", "automobiles"), ("bought", "purchased")]:
        assert meteor(*pair, synonyms="wordnet") == 50
    assert meteor("big", "cat", synonyms="wordnet") == 0
    assert len(pickle.dumps(METEOR(synonyms="wordnet"))) < 2000


def test_nltk_data_zipped(tiny_wordnet, tmp_path, monkeypatch):
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(tmp_path / "corpora" / "wordnet.zip", "w") as archive:
        for file in tiny_wordnet.iterdir():
            archive.write(file, f"wordnet/{file.name}")
    monkeypatch.setenv("NLTK_DATA", str(tmp_path))
    for place in "wordnet", tmp_path, str(tmp_path / "corpora" / "wordnet.zip"):
        assert meteor("mice", "b", synonyms=place) == 50
        assert METEOR(synonyms=place).name == METEOR(synonyms=tiny_wordnet).name


def test_wordnet_errors(tiny_wordnet, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no WordNet.*wordnet-base"):
        METEOR(synonyms=tmp_path)
    with pytest.raises(ValueError, match=r"WordNet is English.*'de'"):
        METEOR(synonyms=tiny_wordnet, trg_lang="de")


class Directions(Backend):
    """A few words lie in one plane, at chosen angles. The others point anywhere."""

    def _embed(self, texts, sources):
        angles = {"groß": 0.0, "riesig": 0.5, "klein": 1.5, "1": 0.0, "2": 0.0}
        vectors = np.zeros((len(texts), 100), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            if text in angles:
                vector[:2] = np.cos(angles[text]), np.sin(angles[text])
            else:
                vector[:] = np.random.default_rng(list(text.encode())).normal(0, 0.1, 100)
        return Embedded(vectors + 5, np.arange(len(texts)), np.arange(len(texts) + 1))

    def spans(self, text):
        return [(0, len(text))]

    def signature(self):
        return {"model": "directions"}


def test_synonyms_from_a_backend():
    options = {"synonyms": Directions(), "trg_lang": "de"}
    assert meteor("groß", "riesig", **options) == 50
    assert meteor("groß", "riesig", threshold=0.9, **options) == 0
    assert meteor("groß", "klein", **options) == meteor("1", "2", **options) == 0
    assert meteor("hund", "katze", **options) == meteor("", "", **options) == 0


def test_synonyms_from_the_fast_backend():
    metric = METEOR(synonyms="fast")
    assert metric.segment_scores(["big", "house"], [["large", "table"]]).tolist() == [50, 0]
    assert pickle.loads(pickle.dumps(metric)).sentence_score("buy", ["purchase"]).score == 50


def test_synonyms_take_every_form_of_a_backends_name_and_its_device():
    usual = METEOR(synonyms="fast")
    folder = usual._synonyms._backend._found[0]
    assert METEOR(synonyms=f"fast:{folder}").name == usual.name
    with pytest.raises(ValueError, match="nowhere"):
        METEOR(synonyms="accurate,layer=2", device="nowhere")


def test_make_metric_passes_the_device():
    assert make_metric("meteor", device="cpu").arguments["device"] == "cpu"


def test_the_signature_names_the_arithmetic_of_an_encoder_that_finds_synonyms():
    metric = METEOR(synonyms="accurate,layer=0,precision=float32")
    metric.note_call(1)
    assert "|precision:float32|" in str(metric.get_signature())
