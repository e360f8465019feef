"""Lines up the records of several files and systems, by id where they have ids.

The records wait in a temporary SQLite database. So each file is parsed and checked once, before
any scoring, and memory stays bounded in whatever order its rows come.
"""

import logging
import pickle
import sqlite3
import warnings
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from vecmetric.core.blocks import check_counts
from vecmetric.io.structured.fields import Record
from vecmetric.io.structured.pairs import matching_pairs

# These are pickled: two are tuples, and SQLite refuses a text with half of a surrogate pair.
_TEXTS = ("hypothesis", "reference", "source")
_LABELS = ("group", "document", "id", "pair")
# Ids may start again in each language pair or document. The first key that is unique is used.
_KEYS = (("id",), ("id", "pair"), ("id", "part"), ("id", "pair", "part"))
_BY_POSITION = "In JSON Lines and CSV, --fields id= matches rows by their order instead"

logger = logging.getLogger(__name__)


class Stream(NamedTuple):
    """The records of one system in one file."""

    file: int
    path: str
    system: str
    """Empty if the file has no system field."""
    size: int
    hypotheses: int
    """The most that one record has."""
    references: int
    """The most that one record has."""
    roles: frozenset[str]
    """What any of its records has, or for "id", what all have."""

    @property
    def label(self) -> str:
        return f"system {self.system} of {self.path}" if self.system else self.path


class RecordStore:
    """`add` each file, call `match`, and then read any `column` any number of times."""

    def __init__(self, language_pair: str | None = None) -> None:
        """Of a file with several language pairs, only `language_pair` is kept, if it is given."""
        self.streams: list[Stream] = []
        self._language_pair = language_pair
        self._leader: Stream | None = None
        self._same_unit = ""
        self._database = sqlite3.connect("")  # A file that SQLite deletes, however we exit.
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            """CREATE TABLE records (file, system, hypotheses, refs, hypothesis, reference, source,
                                     "group", document, id, pair, part);
               CREATE INDEX in_order ON records (file, system)"""
        )

    def add(self, path: str, records: Iterable[Record]) -> list[Stream]:
        """Keep a file's records. Returns a stream for each of its systems."""
        file = len(self.streams)
        rows = (_row(file, record) for record in records)
        try:
            self._database.executemany(f"INSERT INTO records VALUES (?{', ?' * 11})", rows)
        except sqlite3.OperationalError as error:
            raise OSError(
                f"cannot keep {path} in a temporary file (see TMPDIR): {error}"
            ) from error
        if self._language_pair:
            self._keep_pair(file, path, self._language_pair)
        roles = (*_TEXTS, *_LABELS)
        counts = ", ".join(f'count("{role}")' for role in roles)
        streams = []
        for system, size, hypotheses, references, *filled in self._database.execute(
            f"""SELECT system, count(*), max(hypotheses), max(refs), {counts} FROM records
                WHERE file = ? GROUP BY system ORDER BY min(rowid)""",
            [file],
        ):
            held = [
                r for r, n in zip(roles, filled, strict=True) if n >= (size if r == "id" else 1)
            ]
            streams.append(
                Stream(file, path, system, size, hypotheses, references, frozenset(held))
            )
        if not streams:
            raise ValueError(f"{path} is empty: there is nothing to score")
        self.streams += streams
        return streams

    def match(self) -> None:
        """Raise unless all streams have the same units. The first with ids gives their order."""
        with_ids = [stream for stream in self.streams if "id" in stream.roles]
        if len(with_ids) > 1:
            self._leader, key = with_ids[0], self._unique_key(with_ids)
            self._database.execute(f"CREATE INDEX by_id ON records (file, system, {','.join(key)})")
            self._same_unit = " AND ".join(f"b.{name} IS a.{name}" for name in key)
            for stream in with_ids[1:]:
                self._check_units(self._leader, stream)
                if stream.size > self._leader.size:
                    self._check_units(stream, self._leader)
        if self.streams:
            check_counts((stream.label, stream.size) for stream in self.streams)
        self.check_agreement(self.streams, "source")

    def check_agreement(self, streams: list[Stream], role: str) -> None:
        """Texts that differ for one segment mean that its rows were matched wrongly."""
        streams = [stream for stream in streams if role in stream.roles]
        for stream in streams[1:]:
            both = zip(self.column(streams[0], role), self.column(stream, role), strict=True)
            number = next((n for n, (a, b) in enumerate(both, 1) if a != b), None)
            if number is None:
                continue
            problem = (
                f"{streams[0].label} and {stream.label} differ in the {role} of segment {number}"
            )
            if role == "source" and "id" in stream.roles & streams[0].roles:
                warnings.warn(f"{problem}: check that their ids mean the same", stacklevel=2)
                return
            raise ValueError(
                f"{problem}: put their rows in one order, or give each row an id. "
                f"--fields {role}= ignores that field"
            )

    def first_with(self, role: str) -> Stream | None:
        return next((stream for stream in self.streams if role in stream.roles), None)

    def column(self, stream: Stream, role: str) -> Iterator[Any]:
        """One field of each of a stream's records, in the common order."""
        if self._leader is None or "id" not in stream.roles:
            query = f'SELECT "{role}" FROM records WHERE file = ? AND system = ? ORDER BY rowid'
            values = [stream.file, stream.system]
        else:
            query = f"""SELECT b."{role}" FROM records a INDEXED BY in_order
                CROSS JOIN records b INDEXED BY by_id
                WHERE a.file = ? AND a.system = ? AND b.file = ? AND b.system = ?
                AND {self._same_unit} ORDER BY a.rowid"""
            values = [self._leader.file, self._leader.system, stream.file, stream.system]
        for (value,) in self._database.execute(query, values):
            yield pickle.loads(value) if isinstance(value, bytes) else value

    def distinct(self, stream: Stream, role: str) -> list[Any]:
        """A stream's groups or language pairs, in the order in which they first occur."""
        query = f"""SELECT "{role}" FROM records WHERE file = ? AND system = ?
            GROUP BY 1 ORDER BY min(rowid)"""
        return [value for (value,) in self._database.execute(query, [stream.file, stream.system])]

    def _keep_pair(self, file: int, path: str, wanted: str) -> None:
        query = "SELECT DISTINCT pair FROM records WHERE file = ? AND pair IS NOT NULL"
        pairs = sorted(pair for (pair,) in self._database.execute(query, [file]))
        if len(pairs) < 2:
            return
        if not (kept := matching_pairs(pairs, wanted)):
            raise ValueError(f"{path} has no row in {wanted}, only in {' '.join(pairs)}")
        if others := [(file, pair) for pair in pairs if pair not in kept]:
            self._database.executemany("DELETE FROM records WHERE file = ? AND pair = ?", others)
            logger.info(f"{path} has {len(pairs)} language pairs, and -l keeps {' '.join(kept)}")

    def _unique_key(self, streams: list[Stream]) -> tuple[str, ...]:
        for key in _KEYS:
            query = f"""SELECT id FROM records WHERE file = ? AND system = ?
                GROUP BY {", ".join(key)} HAVING count(*) > 1"""
            for stream in streams:
                if twice := self._database.execute(query, [stream.file, stream.system]).fetchone():
                    break
            else:
                return key
        raise ValueError(f"{stream.label} has the id {twice[0]!r} more than once. {_BY_POSITION}")

    def _check_units(self, complete: Stream, other: Stream) -> None:
        missing = self._database.execute(
            f"""SELECT id FROM records a WHERE file = ? AND system = ? AND NOT EXISTS
                (SELECT 1 FROM records b INDEXED BY by_id
                 WHERE b.file = ? AND b.system = ? AND {self._same_unit}) ORDER BY rowid""",
            [complete.file, complete.system, other.file, other.system],
        )
        if named := [repr(unit) for (unit,) in missing.fetchmany(5)]:
            more = sum(1 for _ in missing)
            raise ValueError(
                f"{other.label} is missing units that {complete.label} has: {', '.join(named)}"
                f"{f' and {more:,} more' if more else ''}. {_BY_POSITION}"
            )


def _row(file: int, record: Record) -> tuple[Any, ...]:
    texts = record.hypothesis, record.reference, record.source
    return (
        file,
        record.system or "",
        len(record.hypothesis or ()),
        len(record.reference or ()),
        *(None if text is None else pickle.dumps(text) for text in texts),
        *(record.group, record.document, record.id, record.pair, record.part or record.document),
    )
