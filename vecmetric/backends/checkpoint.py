"""Which files of a Hugging Face checkpoint decide its token vectors."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import chain, combinations, islice
from pathlib import Path
from typing import Any

from vecmetric.backends.hashes import file_hash, joined

CONFIG, TOKENIZER_CONFIG = "config.json", "tokenizer_config.json"
SENTENCEPIECE_MODELS = (
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spiece.model",
    "spm.model",
    "spm_char.model",
    "tokenizer.model",
)
# The names are those that the tokenizers of transformers read. Any one group is a vocabulary.
_VOCABULARIES = (
    {"tokenizer.json"},
    {"vocab.txt"},
    {"vocab.json", "merges.txt"},
    {"vocab.json", "source.spm", "target.spm"},
    {"vocab-src.json", "vocab-tgt.json", "merges.txt"},
    {"prophetnet.tokenizer"},
    {"tekken.json"},
    {"tiktoken.model"},
    *({name} for name in SENTENCEPIECE_MODELS),
)
_SETTINGS = {
    *(CONFIG, TOKENIZER_CONFIG, "special_tokens_map.json", "added_tokens.json"),
    *("bpe.codes", "dict.txt", "target_vocab.json", "entity_vocab.json", "emoji.json"),
    *("byte_maps.json", "normalizer.json", "word_pronunciation.json", "word_shape.json"),
    # Where peft is installed, transformers applies an adapter that lies beside the weights.
    *("adapter_config.json", "adapter_model.safetensors", "adapter_model.bin"),
}
_VERSIONED_TOKENIZER = re.compile(r"tokenizer\.[\d.]+\.json")
_NEED_NO_VOCABULARY = ("ByT5Tokenizer", "CanineTokenizer", "PerceiverTokenizer")
# In transformers' order of preference. It reads the .bin kind with torch's `weights_only`.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)

_FORMAT_1_PATTERNS = (
    *("*.json", "*.model", "*.spm", "*.txt", "*.codes"),
    *("model*.safetensors", "pytorch_model*.bin"),
)
_MOST_SUBSETS = 1 << 14  # All the subsets of 14 files, which are tried in some 50 ms.


def settings_files(names: Collection[str]) -> list[str]:
    """Those of `names` that hold the configuration or the tokenizer."""
    known = _SETTINGS.union(*_VOCABULARIES)
    return sorted(name for name in names if name in known or _VERSIONED_TOKENIZER.fullmatch(name))


def weight_files(folder: Path, names: Collection[str]) -> list[str]:
    """The weights that transformers chooses among `names`, and the shards that their index lists.

    The configuration and the index are read from `folder`, if they are there.
    """
    preferred = (_read_json(folder / CONFIG).get("transformers_weights"), *_WEIGHTS)
    chosen = next((name for name in preferred if name in names), None)
    if chosen is None or not chosen.endswith(".index.json"):
        return [chosen] if chosen else []
    return [chosen, *sorted(set(_read_json(folder / chosen).get("weight_map", {}).values()))]


def deciding_files(folder: Path) -> list[str]:
    """The configuration, tokenizer and weights in `folder`; nothing if it holds no whole model."""
    names = _names(folder)
    weights = weight_files(folder, names)
    if CONFIG in names and weights and all((folder / name).is_file() for name in weights):
        return sorted(settings_files(names) + weights)
    return []


def has_vocabulary(folder: Path) -> bool:
    """Whether the tokenizer's vocabulary is there, or it reads bytes and needs none."""
    names = _names(folder)
    return (
        any(group <= names for group in _VOCABULARIES)
        or _read_json(folder / TOKENIZER_CONFIG).get("tokenizer_class") in _NEED_NO_VOCABULARY
    )


def had_hash(folder: Path, recorded: str) -> bool:
    """Whether `recorded` is what a model saved in format 1 may have for this checkpoint.

    That hash also covered unrelated files, such as `trainer_state.json`. More of those may have
    been written since, so their subsets are tried, the largest first.
    """
    files = {file for pattern in _FORMAT_1_PATTERNS for file in folder.glob(pattern)}
    hashes = {file.name: file_hash(file) for file in sorted(files) if file.is_file()}
    unrelated = sorted(set(hashes) - set(deciding_files(folder)))
    newer = chain.from_iterable(combinations(unrelated, n) for n in range(len(unrelated) + 1))
    return any(
        joined(digest for name, digest in hashes.items() if name not in left_out) == recorded
        for left_out in islice(newer, _MOST_SUBSETS)
    )


def _names(folder: Path) -> set[str]:
    return {file.name for file in folder.iterdir() if file.is_file()}


def _read_json(file: Path) -> dict[str, Any]:
    """Empty for a missing or damaged file, which is reported when the model is opened."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return dict(json.loads(file.read_bytes()))
    return {}
