"""Subword tokens of a SentencePiece unigram vocabulary, such as XLM-R's."""

import json
from itertools import accumulate, pairwise
from pathlib import Path
from unicodedata import is_normalized, normalize

import numpy as np
import regex

from vecmetric import kernels
from vecmetric.backends.base import table_size
from vecmetric.kernels.text import code_points
from vecmetric.text.casing import lowered

# A full stop ends a sentence only after three letters or digits, unlike in "Mr." or "3. Mai".
_SENTENCE_END = regex.compile(
    r"""(?:(?<=[\p{Ll}\p{Lo}\p{M}\d]{3}["'”’“»)]?)\.|[!?।؟])["'”’“»)]?\s+(?=["'„“«¿¡(]?[\p{Lu}\p{Lo}])"""
    r"""|(?:。|(?<=[\p{Han}\p{Hiragana}])[!?])[”」]?(?=[“「]?\w)"""
)


class Subwords:
    """The segmentation of a `tokenizer.json`, several times quicker than the tokenizers library's.

    It differs in that text such as `</s>` stays text, controls separate words, and an unknown
    character keeps its identity: its id is `size` plus its code point.
    """

    def __init__(self, file: Path) -> None:
        tokenizer = json.loads(file.read_bytes())
        # Only a unigram model has this field. Older files lack "type".
        if "unk_id" not in tokenizer["model"]:
            raise ValueError(f"{file} is not a unigram tokenizer: use hf:FOLDER for this model")
        vocabulary = tokenizer["model"]["vocab"]
        pieces = [entry[0] for entry in vocabulary]
        self.special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        for special in self.special.values():
            pieces[special] = ""
        self.size = len(pieces)
        self._scores = np.array([entry[1] for entry in vocabulary])
        points, offsets = code_points(pieces)
        if len(points) >= kernels.unigram.MOST_CHARACTERS or self.size >> 18:
            raise ValueError(f"{file} has too large a vocabulary: use hf:FOLDER for this model")
        self._edges = np.zeros(kernels.unigram.MOST_CHARACTERS, np.int64)
        kernels.unigram.build_trie(points, offsets, self._edges)

    def encode(self, texts: list[str], *, lowercase: bool) -> tuple[np.ndarray, np.ndarray]:
        """`(ids, offsets)`: text i has the tokens `ids[offsets[i]:offsets[i + 1]]`."""
        tokens, bounds = self.segment(texts, lowercase)
        return tokens[:, 0].astype(np.int64), bounds

    def segment(self, texts: list[str], lowercase: bool) -> tuple[np.ndarray, np.ndarray]:
        """As `encode`, but a token is its id, and its start and stop in the folded texts."""
        return self._segment([_fold(text, lowercase) for text in texts])

    def encode_sentences(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `encode` gives for cased text, and whether each token starts a text or sentence."""
        folded = [_fold(text, lowercase=False) for text in texts]
        tokens, bounds = self._segment(folded)
        firsts = accumulate(map(len, folded), initial=0)
        cuts = [
            cut
            for text, first in zip(folded, firsts, strict=False)
            for cut in (first, *(first + end.end() for end in _SENTENCE_END.finditer(text)))
        ]
        starts = np.zeros(len(tokens) + 1, bool)
        starts[np.searchsorted(tokens[:, 1], cuts)] = True
        return tokens[:, 0].astype(np.int64), bounds, starts[:-1]

    def spans(self, text: str, *, lowercase: bool) -> list[tuple[int, int]]:
        """The characters `(start, stop)` of `text` that each token covers."""
        return self.spans_of_each([text], lowercase=lowercase)[0]

    def spans_of_each(self, texts: list[str], *, lowercase: bool) -> list[list[tuple[int, int]]]:
        """The `spans` of each text."""
        folded = [_fold(text, lowercase) for text in texts]
        tokens, bounds = self._segment(folded)
        firsts = np.cumsum([0, *map(len, folded)])[:-1]
        places = tokens[:, 1:] - np.repeat(firsts, np.diff(bounds))[:, None]
        spans = list(zip(*places.T.tolist(), strict=True))
        return [
            spans[start:stop]
            if len(whole) == len(text) and is_normalized("NFKC", text)  # No character has moved.
            else _unfolded(text, places[start:stop], lowercase)
            for text, whole, (start, stop) in zip(
                texts, folded, pairwise(bounds.tolist()), strict=True
            )
        ]

    def _segment(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        points, offsets = code_points(texts)
        longest = max(map(len, texts), default=0) + 2
        seen = np.zeros((table_size(min(len(points) // 8, 1 << 14)), 4), np.int32)
        best, back = np.empty(longest), np.empty((longest, 2), np.int64)
        tokens = np.empty((len(points) + len(texts), 3), np.int32)
        bounds = np.zeros(len(texts) + 1, np.int64)
        kernels.unigram.segment(
            points, offsets, self._edges, self._scores, seen, best, back, tokens, bounds
        )
        return tokens[: bounds.item(-1)], bounds


def _unfolded(text: str, places: np.ndarray, lowercase: bool) -> list[tuple[int, int]]:
    """Spans of the folded `text` as spans of `text`."""
    # Folding can lengthen a character, such as "…", or merge it into those before: "ｶﾞ".
    folded = np.zeros(len(text) + 1, np.int64)
    for i, character in enumerate(text):
        before = text[max(i - 2, 0) : i]
        growth = len(_fold(before + character, lowercase)) - len(_fold(before, lowercase))
        folded[i + 1] = folded[i] + growth
    starts = np.searchsorted(folded, places[:, 0], "right") - 1
    ends = folded.take(np.searchsorted(folded, places[:, 1]), mode="clip")
    stops = np.searchsorted(folded, ends, "right") - 1
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def _fold(text: str, lowercase: bool) -> str:
    if text.isascii():
        return text.lower() if lowercase else text
    text = normalize("NFKC", text)
    return lowered(text) if lowercase else text
