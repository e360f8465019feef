"""One short run through each use of a dependency, against known scores where there are some.

CI also runs this file on the lowest versions that setup.cfg allows, and on the newest Python.
It needs only the package, `sacrebleu[ja,ko]`, pytest and hypothesis.
"""

import numpy as np
import pytest
import sacrebleu
import torch
import transformers

import vecmetric
from tests import tiny_models
from tests.commands import output
from vecmetric.backends import TranslationBackend
from vecmetric.kernels import startup

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("BLEU", {}),
        *(("BLEU", {"tokenize": name}) for name in ("intl", "zh", "ja-mecab", "ko-mecab")),
        ("CHRF", {"word_order": 2}),
        ("TER", {"normalized": True}),
    ],
)
def test_scores_and_signatures_are_sacrebleus(name, options, sample):
    startup.paid()
    hypotheses = [*sample.hypotheses, "今日は晴れです。 오늘은 맑습니다."]
    references = [[*sample.references, "今日は雨です。 오늘은 흐립니다."]]
    ours, theirs = getattr(vecmetric, name)(**options), getattr(sacrebleu, name)(**options)
    expected = theirs.corpus_score(hypotheses, references).score
    assert ours.corpus_score(hypotheses, references).score == expected
    assert str(ours.get_signature()) == str(theirs.get_signature())


def test_the_command_prints_what_sacrebleus_does(sample):
    arguments = "ref.en -i system-a.en -m bleu chrf ter --confidence"
    assert output(arguments, sample.folder) == output(arguments, sample.folder, "sacrebleu")


def test_meteor_and_rouge_l():
    meteor = vecmetric.METEOR().sentence_score("the cats sat", ["the cat sat on the mat"])
    assert meteor.score == pytest.approx(100 * (0.5 / 0.95) * (1 - 0.5 / 27))
    assert vecmetric.ROUGEL().sentence_score("a b c d", ["a c x d"]).score == 75


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("BleuMeteorRougeVote", {}, 65.948),
        ("VecDistanceMetric", {}, 57.372),
        ("VecMLPMetric", {}, 61.367),
        ("VecMLPMetric", {"backend": "accurate", "precision": "float32"}, 84.749),
        ("VecDistanceMetric", {"backend": f"hf:{MINILM}"}, 81.297),
    ],
)
def test_scores_are_the_same_on_every_version(name, options, expected, sample):
    score = getattr(vecmetric, name)(**options).corpus_score(sample.hypotheses, [sample.references])
    assert score.score == pytest.approx(expected, abs=0.01)


def test_quality_estimation_in_the_default_precision(sample):
    metric = vecmetric.VecQEMetric(trg_lang="en")
    french = "Le train pour Hambourg ne partira pas de cette gare avant demain matin."
    good, foreign = metric.segment_scores(
        [sample.hypotheses[0], french], None, sources=sample.sources[:1] * 2
    )
    assert good > 50 and foreign < 5


def test_transformers_keeps_a_tokenizers_normaliser():
    """Early releases of version 5 drop it, which changes the scores of `hf:` backends."""
    tokenizer = transformers.AutoTokenizer.from_pretrained("FacebookAI/xlm-roberta-base")
    assert tokenizer.tokenize("Ｔｈｅ ﬁrst train…") == ["▁The", "▁first", "▁train", "..."]


@pytest.mark.parametrize(
    ("family", "source_frame", "decoder_start"),
    [("nllb", ["fra_Latn"], ["</s>", "deu_Latn"]), ("marian", [], ["<pad>"])],
)
def test_a_translation_models_states_are_its_own(family, source_frame, decoder_start, tmp_path):
    model = tiny_models.translator(family, tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.tgt_lang = "deu_Latn"
    before, start = map(tokenizer.convert_tokens_to_ids, (source_frame, decoder_start))
    sources, texts = ["The train is late.", "Rain."], ["Der Zug ist spät.", "Es regnet."]
    backend = TranslationBackend(tmp_path, src_lang="fr", trg_lang="de", layer=1)
    embedded = backend.embed(texts, sources)
    for i, (source, text) in enumerate(zip(sources, texts, strict=True)):
        source_ids = tokenizer(source, add_special_tokens=False).input_ids
        ids = tokenizer(text_target=text, add_special_tokens=False).input_ids
        states = model(
            input_ids=torch.tensor([[*before, *source_ids, tokenizer.eos_token_id]]),
            decoder_input_ids=torch.tensor([start + ids]),
            output_hidden_states=True,
        ).decoder_hidden_states[1]
        np.testing.assert_allclose(embedded[i], states[0, len(start) :].detach(), atol=1e-4)


def test_word_vectors(tmp_path):
    pytest.importorskip("gensim")
    vectors = {b"dog": [1, 0, 0], b"hound": [1, 0.1, 0], b"car": [0, 0, 1]}
    rows = (word + b" " + np.float32(row).tobytes() for word, row in vectors.items())
    (tmp_path / "vectors.bin").write_bytes(b"3 3\n" + b"\n".join(rows))
    metric = vecmetric.VecDistanceMetric(backend=f"w2v:{tmp_path / 'vectors.bin'}")
    same, near, far = metric.segment_scores(["dog", "hound", "car"], [["dog"] * 3])
    assert same == pytest.approx(100) and same > near > far


@pytest.mark.parametrize(
    ("name", "table", "options"),
    [
        ("VecMLPMetric", "scores.tsv", {"epochs": 2, "progress": False}),
        ("BleuMeteorRougeVote", "rankings.tsv", {}),
    ],
)
def test_a_metric_is_trained_saved_and_loaded(name, table, options, sample, tmp_path):
    metric = getattr(vecmetric, name)()
    metric.fit(vecmetric.read_judgments(sample.folder / table), **options).save(tmp_path)
    systems = sample.hypotheses, sample.worse
    loaded = vecmetric.load(tmp_path)
    good, bad = (loaded.corpus_score(system, [sample.references]).score for system in systems)
    assert good == metric.corpus_score(sample.hypotheses, [sample.references]).score > bad


def test_a_report_and_a_plot_are_written(sample, tmp_path):
    page, plot = tmp_path / "report.html", tmp_path / "plot.png"
    output(["report", "ref.en", "-i", "system-a.en", "system-b.en", "-o", page], sample.folder)
    assert "system-b" in page.read_text(encoding="utf-8")
    assert "chrF" in output(
        ["correlate", "scores.tsv", "-m", "chrf", "--plot", plot], sample.folder
    )
    assert plot.read_bytes().startswith(b"\x89PNG")
