"""COMET's token sequences. Text is taken as it is, so a literal `</s>` is the special token."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

Ids = tuple[int, ...]


class Tokens:
    """The tokenizer in `file`, for an encoder that takes sequences of up to `positions`."""

    def __init__(self, file: Path, positions: int) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # The library raises nothing more specific.
            raise ValueError(f"{file} is not a whole tokenizer: {error}") from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._positions = positions
        found = map(self._tokenizer.token_to_id, ("<s>", "</s>", "<pad>"))
        special = [token for token in found if token is not None]
        if len(special) < 3:
            raise ValueError(f"{file} is not XLM-R's tokenizer: it lacks <s>, </s> or <pad>")
        self._start, self._end, self.pad = special

    def encode(self, text: str) -> tuple[Ids, bool]:
        """`<s> text </s>`, and whether it was cut. COMET leaves two more positions unused."""
        text = text.encode(errors="replace").decode()  # The library refuses lone surrogates.
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        room = self._positions - 4
        return (self._start, *ids[:room], self._end), len(ids) > room

    def join(self, sequences: Sequence[Ids]) -> tuple[Ids, bool]:
        """`<s> first </s></s> second </s>`, and whether it was cut, which loses the last `</s>`."""
        joined = list(sequences[0])
        for sequence in sequences[1:]:
            joined += (self._end, *sequence[1:])
        joined = [token for token in joined if token != self.pad]
        return tuple(joined[: self._positions]), len(joined) > self._positions
