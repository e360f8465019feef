"""Programs written for sacreBLEU: its modules, its names and its subclasses."""

import copy
import pickle
import pkgutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import sacrebleu

import vecmetric
from vecmetric import BLEU, CHRF, TER, drop_in
from vecmetric.kernels import startup
from vecmetric.metrics import make_metric

MODULES = [
    module.name.removeprefix("sacrebleu.")
    for module in pkgutil.walk_packages(sacrebleu.__path__, "sacrebleu.")
    # Importing these runs a command, or changes how the process handles signals.
    if not module.name.endswith(("__main__", ".sacrebleu"))
]
HYPOTHESES = ["THE CAT sat on a mat", "A DOG ran far away"]
REFERENCES = ["the cat sat on the mat", "a dog ran away"]


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_resolves(name):
    ours, theirs = import_module(f"vecmetric.{name}"), import_module(f"sacrebleu.{name}")
    for key, value in vars(theirs).items():
        if key in ("BLEU", "CHRF", "TER"):
            assert getattr(ours, key) is getattr(vecmetric, key) is not value
        elif not key.startswith("_"):
            assert hasattr(ours, key)
    assert not hasattr(ours, "no_such_name")


def test_a_fresh_process_gets_one_copy_of_each_module():
    program = """
import sys, vecmetric
assert "sacrebleu" not in sys.modules
from vecmetric.tokenizers.tokenizer_13a import Tokenizer13a
from vecmetric.metrics.bleu import *
from vecmetric.sacrebleu import main
import sacrebleu, vecmetric.cli
assert type(sacrebleu.BLEU().tokenizer) is Tokenizer13a
assert vecmetric.utils is sacrebleu.utils and sacrebleu.utils.__spec__.name == "sacrebleu.utils"
assert vecmetric.metrics.base is sacrebleu.metrics.base
assert (BLEU, BLEUScore, main) == (vecmetric.BLEU, sacrebleu.metrics.BLEUScore, vecmetric.cli.main)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_our_classes_resolve_wherever_their_files_are(monkeypatch):
    has_module = drop_in._has_module
    moved = ("vecmetric", "metrics", "bleu")
    monkeypatch.setattr(drop_in, "_has_module", lambda *path: path != moved and has_module(*path))
    finder = drop_in.Finder()
    module = type(sys)(finder.find_spec("vecmetric.metrics.bleu").name)
    finder.exec_module(module)
    assert module.BLEU is BLEU and module.BLEUScore is sacrebleu.metrics.BLEUScore


def test_a_module_that_neither_has_is_missing():
    with pytest.raises(ModuleNotFoundError):
        import_module("vecmetric.tokenizers.no_such_tokenizer")


@pytest.mark.parametrize(
    ("language", "package", "text"),
    [
        ("ja", "MeCab", "今日はとてもいい天気ですね。"),
        ("ko", "mecab_ko", "오늘은 날씨가 좋습니다."),
    ],
)
def test_mecab_metrics_pickle_and_share_a_tokenizer(language, package, text):
    pytest.importorskip(package)
    metric, theirs = BLEU(trg_lang=language), sacrebleu.BLEU(trg_lang=language)
    expected = theirs.corpus_score([text[:-2]], [[text]]).score
    for own in (BLEU(trg_lang=language), copy.deepcopy(metric), pickle.loads(pickle.dumps(metric))):
        assert own.tokenizer is metric.tokenizer
        assert own.corpus_score([text[:-2]], [[text]]).score == expected > 0
        assert str(own.get_signature()) == str(theirs.get_signature())
    sentence_bleu = pickle.loads(pickle.dumps(make_metric("sentbleu", trg_lang=language)))
    assert sentence_bleu.sentence_score(text, [text]).score == 100


class WithoutArticles:
    def _preprocess_segment(self, sent):
        return super()._preprocess_segment(sent.lower().replace("the ", "").replace("a ", ""))


class Halved:
    def _compute_score_from_stats(self, stats):
        score = super()._compute_score_from_stats(stats)
        score.score /= 2
        return score


class FirstWordsOnly:
    def _extract_corpus_statistics(self, hypotheses, references):
        short = [" ".join(text.split()[:4]) for text in hypotheses]
        return super()._extract_corpus_statistics(short, references)


class MeanOfSegments:
    def _aggregate_and_compute(self, stats):
        assert type(stats) is list
        score = super()._aggregate_and_compute(stats)
        score.score = 1 + np.mean([self._compute_score_from_stats(row).score for row in stats])
        return score


@pytest.mark.parametrize("mixin", [FirstWordsOnly, MeanOfSegments])
@pytest.mark.parametrize("kind", [BLEU, CHRF, TER])
def test_hooks_that_loop_over_segments_count(kind, mixin):
    def scores(metric):
        corpus = metric.corpus_score(HYPOTHESES, [REFERENCES])
        return corpus.score, metric.sentence_score(HYPOTHESES[0], REFERENCES[:2]).score

    bases = kind, getattr(sacrebleu, kind.__name__)
    ours, theirs = (type("Custom", (mixin, base), {})() for base in bases)
    assert scores(ours) == scores(theirs) != scores(kind())


@pytest.mark.parametrize("mixin", [WithoutArticles, Halved, FirstWordsOnly])
@pytest.mark.parametrize("kind", [BLEU, CHRF, TER])
def test_hooks_from_a_mixin_count_once_kernels_run(kind, mixin, monkeypatch):
    monkeypatch.setattr(startup, "is_paid", lambda: True)
    monkeypatch.setattr(startup, "worth_starting", lambda seconds: True)
    bases = kind, getattr(sacrebleu, kind.__name__)
    ours, theirs = (type("Custom", (mixin, base), {})() for base in bases)
    grid = np.array([[theirs.sentence_score(h, [r]).score for r in REFERENCES] for h in HYPOTHESES])
    assert ours.pairwise_scores(HYPOTHESES, REFERENCES) == pytest.approx(grid)
    assert ours.segment_scores(HYPOTHESES, [REFERENCES]) == pytest.approx(grid.diagonal())
    scores = [metric.corpus_score(HYPOTHESES, [REFERENCES]).score for metric in (ours, theirs)]
    assert scores[0] == scores[1]


def test_character_ter_is_the_same_with_and_without_kernels():
    metric, spaced = TER(tokenize="char"), " ".join
    expected = sacrebleu.sentence_ter(spaced("วันนี้ดีมาก"), [spaced("วันนี้อากาศดี")]).score
    assert metric.sentence_score("วันนี้ดีมาก", ["วันนี้อากาศดี"]).score == expected
    assert metric.pairwise_scores(["วันนี้ดีมาก"], ["วันนี้อากาศดี"])[0, 0] == pytest.approx(expected)


def test_chrf_plus_plus_by_name():
    expected = sacrebleu.corpus_chrf(HYPOTHESES, [REFERENCES], word_order=2)
    assert str(make_metric("chrF++").corpus_score(HYPOTHESES, [REFERENCES])) == str(expected)


def test_a_subclasss_punctuation_and_a_tokenizers_namesake_count_in_kernels(monkeypatch):
    monkeypatch.setattr(startup, "is_paid", lambda: True)
    texts = ["«yes» it is so"], [["yes it is so"]]
    ours, theirs = (
        type("Custom", (base,), {"_PUNCTS": set("«»")})(word_order=2).corpus_score(*texts).score
        for base in (CHRF, sacrebleu.CHRF)
    )
    assert ours == theirs != CHRF(word_order=2).corpus_score(*texts).score

    class Tokenizer13a:
        def __call__(self, text):
            return text.replace("«", "").replace("»", "")

    metric = BLEU()
    metric.tokenizer = Tokenizer13a()
    assert metric.corpus_score(*texts).score == pytest.approx(100)
