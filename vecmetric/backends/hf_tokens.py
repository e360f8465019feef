"""A Hugging Face tokenizer as the backends need it: text stays text, and nothing is cut."""

import re
from typing import Any, NamedTuple

from tokenizers import Regex, Tokenizer, pre_tokenizers

_MARKS = re.compile(r"^(▁|##)|(@@|</w>)$")
_SURROGATES = re.compile("[\ud800-\udfff]")


class Frame(NamedTuple):
    """The ids that a model expects before and after a text."""

    before: list[int]
    after: list[int]


class Tokens:
    """Splits text for one side of a model: its input or, with `target`, its decoder.

    Not for several threads at once. `frame` is fixed by the languages that the tokenizer has now.
    """

    def __init__(self, tokenizer: Any, *, target: bool = False):
        self.unknown = tokenizer.unk_token_id
        self._tokenizer = tokenizer
        self._side = "text_target" if target else "text"
        self._fast = _literal(tokenizer) if tokenizer.is_fast else None
        marked = tokenizer(**{self._side: "a"})["input_ids"]
        bare = tokenizer(**{self._side: "a"}, add_special_tokens=False)["input_ids"]
        if not bare:
            raise ValueError("its tokenizer has no vocabulary")
        start = next(i for i in range(len(marked)) if marked[i : i + len(bare)] == bare)
        self.frame = Frame(marked[:start], marked[start + len(bare) :])

    def ids(self, text: str) -> list[int]:
        """Without special tokens. White space around the text is dropped."""
        text = _clean(text)
        if self._fast:
            # One text at a time: batches run on a thread pool that does not survive fork.
            return self._fast.encode(text, add_special_tokens=False).ids
        # After a space, Marian's tokenizer does not take a leading >>xx<< for a language tag.
        given = {self._side: f" {text}" if text.startswith(">>") else text}
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self._tokenizer(**given, **options)["input_ids"] if text else []

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The characters of each of `ids(text)`."""
        shift = len(text) - len(text.lstrip())
        if self._fast:
            spans = self._fast.encode(_clean(text), add_special_tokens=False).offsets
        else:
            spans = _locate(self._tokenizer.convert_ids_to_tokens(self.ids(text)), _clean(text))
        return [(start + shift, stop + shift) for start, stop in spans]


def _clean(text: str) -> str:
    return _SURROGATES.sub("\ufffd", text.strip())


def _literal(tokenizer: Any) -> Tokenizer:
    """A copy of the compiled tokenizer that reads a string such as `</s>` as its characters."""
    fast = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    fast.no_truncation()
    fast.no_padding()
    fast.encode_special_tokens = True
    # That is not enough for a unigram model, which also has them as pieces: cut them in two.
    specials = [token for token in tokenizer.all_special_tokens if len(token) > 1]
    if specials:
        starts = "|".join(f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in specials)
        steps = [fast.pre_tokenizer] if fast.pre_tokenizer else []
        cut = pre_tokenizers.Split(Regex(starts), "merged_with_previous")
        fast.pre_tokenizer = pre_tokenizers.Sequence([*steps, cut])
    return fast


def _locate(pieces: list[str], text: str) -> list[tuple[int, int]]:
    """Spans for a tokenizer that reports none. A piece not found covers the text up to the next."""
    spans: list[list[int]] = []
    cursor, lost = 0, None
    for piece in pieces:
        bare = _MARKS.sub("", piece)
        # A piece follows the last after a space or so, or further on if that one was not found.
        start = text.find(bare, cursor, cursor + len(bare) + (40 if lost else 4))
        if start < 0 and not lost:
            spans.append(lost := [cursor, len(text)])
        elif start < 0 or not bare:
            spans.append([cursor, cursor])
        else:
            if lost:
                lost[1], lost = start, None
            cursor = start + len(bare)
            spans.append([start, cursor])
    return [(start, stop) for start, stop in spans]
