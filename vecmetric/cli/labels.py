"""What the inputs say of each segment beside its texts: its id, group, document and languages."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple

from vecmetric.io.structured.pairs import is_language_pair
from vecmetric.text.language_pairs import standard_pair

if TYPE_CHECKING:
    from vecmetric.io.structured.matching import RecordStore, Stream

# The label of a segment that has none where others have.
UNLABELLED = "(none)"


class Labels(NamedTuple):
    """One segment's. What no segment has is `None`."""

    id: str | None = None
    group: str | None = None
    document: str | None = None
    pair: str | None = None


class LabelColumns:
    """The `Labels` of every segment, for any number of passes. With no labels, it never ends."""

    def __init__(
        self, store: "RecordStore | None", groups: "Stream | None", language_pair: str | None
    ) -> None:
        """`groups` is the file of --groups, which outranks the fields of other files."""
        self._store, self._language_pair = store, language_pair
        self._streams: dict[str, Stream] = {}
        self._pair_of_group: dict[str, str] = {}
        self.pairs: list[str] = []
        """The distinct language pairs. With one or none, -l outranks them."""
        if store is None:
            return
        for role in Labels._fields:
            if stream := groups if groups and role in groups.roles else store.first_with(role):
                self._streams[role] = stream
        if "group" in self._streams and "pair" not in self._streams and not language_pair:
            names = store.distinct(self._streams["group"], "group")
            if all(name and is_language_pair(name) for name in names):
                self._pair_of_group = {name: standard_pair(name) for name in names}
                self.pairs = list(dict.fromkeys(self._pair_of_group.values()))
        elif "pair" in self._streams:
            pairs = store.distinct(self._streams["pair"], "pair")
            self.pairs = list(dict.fromkeys(pair or language_pair or "" for pair in pairs))

    def has(self, role: str) -> bool:
        return role in self._streams

    def __iter__(self) -> Iterator[Labels]:
        for unit, group, document, pair in zip(*map(self._column, Labels._fields), strict=False):
            if self.pairs:
                pair = self._pair_of_group.get(group or "") or pair or self._language_pair or ""
            yield Labels(unit, group, document, pair)

    def _column(self, role: str) -> Iterable[str | None]:
        if self._store is None or role not in self._streams:
            return repeat(None)
        values = self._store.column(self._streams[role], role)
        return (value or UNLABELLED for value in values) if role != "pair" else values
