"""Each input file, of whatever format, as columns with one entry for each segment."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from vecmetric.cli import files
from vecmetric.io import structured
from vecmetric.io.structured.fields import Fields, Record, named_places, parse_fields, role_places
from vecmetric.segments import STDIN, file_name, iter_lines

if TYPE_CHECKING:
    from vecmetric.io.structured.matching import RecordStore, Stream

# Lines of standard input that decide how many systems it holds: some may end in blank hypotheses.
_LINES_SAMPLED = 100


class FieldCountError(ValueError):
    """A tab-separated line has the wrong number of fields."""

    exit_status = 17  # As in sacreBLEU.


class Column(NamedTuple):
    label: str
    """What messages call it."""
    entries: Iterable[Any]
    """For each segment a text or, if `width` is over 1, that many texts."""
    size: int | None
    """The number of entries, unless they come from a pipe."""
    width: int = 1
    system: str = ""
    """The name that the file gives its system, if any."""


class Reader:
    """Reads the files of one command. No column may be iterated before `match`."""

    store: "RecordStore | None" = None
    """The records of the files that are not plain text, and the labels of --groups."""

    def __init__(self, args: argparse.Namespace, ignored: Iterable[str] = ()) -> None:
        """`ignored` are the roles that other files supply, so that no field is read for them."""
        self._encoding, self._language_pair = args.encoding, args.langpair
        self._fields, self._ignored = parse_fields(args.fields), set(ignored)

    def check_fields(self, paths: Iterable[str]) -> None:
        """A name in --fields that no file has is a typing error."""
        if not any(self._fields.values()):
            return
        names = [n for p in paths for n in structured.field_names(p, self._fields, self._encoding)]
        if not names:
            raise ValueError("--fields needs an input named .jsonl, .json or .csv")
        for name in chain(*self._fields.values()):
            if not named_places(names, [name]):
                listed = ", ".join(map(repr, dict.fromkeys(names)))
                raise ValueError(f"no input has a field {name!r}. The fields are {listed:.500}")

    def columns(self, path: str, role: str) -> list[Column]:
        """The hypotheses, references or sources in a file: a column for each of its systems."""
        if not structured.file_format(path):
            return [text_column([path], self._encoding)]
        streams = self.records.add(path, self._records(path, role))
        if role == "reference" and len(streams) > 1 and self._has_hypotheses(path):
            self.records.check_agreement(streams, role)
            streams = streams[:1]  # Each system's rows repeat the references.
        if role == "hypothesis" and len(named := self._fields.get(role, ())) > 1:
            return [own for stream in streams for own in self._column_per_field(stream, named)]
        return [self._column(stream, role) for stream in streams]

    def add_groups(self, path: str) -> "Stream":
        """One label on each line, or as in WMT's document lists: a domain, a tab and a document."""

        def records() -> Iterator[Record]:
            for line in files.stream_segments([path], self._encoding):
                group, _, document = (part.strip() for part in line.partition("\t"))
                yield Record(group=group, document=document or None)

        found = self._records(path, "group") if structured.file_format(path) else records()
        return self.records.add(file_name(path), found)[0]

    def match(self) -> None:
        if self.store:
            self.store.match()

    def own_columns(self, role: str) -> list[Column]:
        """The references or sources that the files hold beside what they were given for."""
        if not (self.store and (stream := self.store.first_with(role))):
            return []
        if role == "reference":  # `match` has compared the sources.
            self.store.check_agreement(self.store.streams, role)
        return [self._column(stream, role)]

    @property
    def records(self) -> "RecordStore":
        if self.store is None:
            from vecmetric.io.structured.matching import RecordStore

            self.store = RecordStore(self._language_pair)
        return self.store

    def _records(self, path: str, role: str) -> Iterator[Record]:
        fields: Fields = self._fields | {other: [] for other in self._ignored - {role}}
        return structured.read_records(path, role, fields, self._encoding, self._language_pair)

    def _has_hypotheses(self, path: str) -> bool:
        return "hypothesis" in held_roles(path, self._fields, self._encoding)

    def _column(self, stream: "Stream", role: str) -> Column:
        entries, width = self.records.column(stream, role), 1
        if role == "source":
            entries = (text or "" for text in entries)
        elif role == "reference":
            width = stream.references
            entries = (texts + (None,) * (width - len(texts)) for texts in entries)
        else:
            width = stream.hypotheses
        if role != "source" and width == 1:
            entries = (text for (text,) in entries)
        return Column(stream.label, entries, stream.size, width, stream.system)

    def _column_per_field(self, stream: "Stream", names: Sequence[str]) -> Iterator[Column]:
        """With `--fields hyp=a,b`, each of those fields is a system."""

        def entries(place: int) -> Iterator[str]:
            for texts in self.records.column(stream, "hypothesis"):
                if len(texts) != len(names):
                    raise ValueError(
                        f"each row of {stream.label} needs one text in each of {', '.join(names)}"
                    )
                yield texts[place]

        for place, name in enumerate(names):
            system = f"{stream.system} {name}".strip()
            yield Column(f"{name} of {stream.label}", entries(place), stream.size, 1, system)


def held_roles(path: str, fields: Fields, encoding: str) -> set[str]:
    """The roles for which a JSON Lines or CSV file has a field."""
    return set(role_places(structured.field_names(path, fields, encoding), fields))


def text_column(paths: Sequence[str], encoding: str) -> Column:
    """The lines of plain text files, one file after another."""
    label = " + ".join(map(file_name, paths))
    return Column(label, files.stream_segments(paths, encoding), files.count_lines(paths, encoding))


def systems_on_stdin(encoding: str) -> Column:
    """Standard input, where tabs separate systems."""
    lines = iter_lines(STDIN, encoding)
    sample = list(islice(lines, _LINES_SAMPLED))
    structured.warn_if_structured(STDIN, next(filter(None, sample), ""))
    count = 1 + max((line.rstrip().count("\t") for line in sample), default=0)

    def split(number: int, line: str) -> str | list[str]:
        fields = [field.rstrip() for field in line.split("\t")]
        if len(fields) < count or any(fields[count:]):
            raise FieldCountError(
                f"line {number} of standard input has {len(fields)} tab-separated fields and "
                f"another has {count}: a tab separates systems there, so pass text that "
                "contains tabs with -i"
            )
        return fields[:count] if count > 1 else fields[0]

    entries = (split(number, line) for number, line in enumerate(chain(sample, lines), 1))
    return Column(file_name(STDIN), entries, None, count)


def tabbed_references(path: str, count: int, encoding: str) -> Column:
    """The file of --num-refs."""

    def entries() -> Iterator[list[str]]:
        for number, line in enumerate(iter_lines(path, encoding), 1):
            *fields, last = line.split("\t", count - 1)
            if len(fields) + 1 != count:
                raise FieldCountError(
                    f"line {number} of {file_name(path)} has {len(fields) + 1} tab-separated "
                    f"references, but --num-refs is {count}"
                )
            yield [*fields, last.rstrip()]

    return Column(file_name(path), entries(), files.count_lines([path], encoding), count)
