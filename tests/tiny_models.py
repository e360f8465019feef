"""Hugging Face models with random weights, built from their configs, with real tokenizers."""

import io
import json

import sentencepiece
import torch
import transformers

from tests.conftest import EXAMPLES

WINDOW = 40
TEXT = [
    line
    for name in ("src.de", "ref.en", "system-a.en", "system-b.en")
    for line in (EXAMPLES / "data" / name).read_text(encoding="utf-8").splitlines()
] + ["< / s > _ X [ ] z y q j x"]
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


def _pieces(file, lines, kind="unigram"):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=150,
        model_type=kind,
        character_coverage=1.0,
        minloglevel=2,
        num_threads=1,
    )
    file.write_bytes(model.getvalue())
    loaded = sentencepiece.SentencePieceProcessor(model_file=str(file))
    return [(loaded.id_to_piece(i), loaded.get_score(i)) for i in range(3, len(loaded))]


def _tokenizer(family, folder):
    first, second, vocab_file = folder / "a.spm", folder / "b.spm", folder / "words.json"
    pieces = _pieces(first, TEXT)
    unigrams = [(token, 0.0) for token in SPECIALS] + pieces
    words = [word for word, _ in unigrams]
    if family.startswith("marian"):
        words += [word for word, _ in _pieces(second, TEXT, "bpe")]
        words += [">>deu<<", ">>fra<<"] * (family == "marian-multi")
    vocab = {word: i for i, word in enumerate(dict.fromkeys(words))}
    vocab_file.write_text(json.dumps(vocab))
    if family.startswith("marian"):
        return transformers.MarianTokenizer(str(first), str(second), str(vocab_file))
    if family == "m2m100":
        return transformers.M2M100Tokenizer(str(vocab_file), str(first))
    if family == "nllb":
        return transformers.NllbTokenizer(vocab, [], legacy_behaviour=True)
    if family == "mbart":
        return transformers.MBartTokenizer(unigrams)
    if family == "mbart50":
        return transformers.MBart50Tokenizer(unigrams)
    return transformers.XLMRobertaTokenizer(unigrams)


def translator(family, folder):
    """Save `marian`, `marian-multi`, `m2m100`, `nllb`, `mbart` or `mbart50`; return the model."""
    tokenizer = _tokenizer(family, folder)
    kind = {"mar": "marian", "m2m": "m2m_100", "nll": "m2m_100", "mba": "mbart"}[family[:3]]
    sizes = {"layers": 3, "attention_heads": 2, "ffn_dim": 16}
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=max(tokenizer.get_vocab().values()) + 110,
        d_model=16,
        init_std=0.3,
        max_position_embeddings=WINDOW + 2,
        pad_token_id=1,
        eos_token_id=2,
        decoder_start_token_id=1 if kind == "marian" else 2,
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
    )
    return _save(transformers.AutoModelForSeq2SeqLM, config, tokenizer, folder)


def encoder(kind, folder):
    """Save an encoder of four layers whose `model_type` is `kind`, and return it."""
    tokenizer = _tokenizer("plain", folder)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer),
        hidden_size=16,
        num_hidden_layers=4,
        num_attention_heads=2,
        intermediate_size=16,
        initializer_range=0.3,
        pad_token_id=1,
        **({"d_head": 8} if kind == "xlnet" else {"max_position_embeddings": WINDOW + 2}),
    )
    return _save(transformers.AutoModel, config, tokenizer, folder)


def _save(auto, config, tokenizer, folder):
    torch.manual_seed(0)
    model = auto.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model
