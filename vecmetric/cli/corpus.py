"""The systems, references and source that a command line names, read in step."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from vecmetric.cli import datasets, files
from vecmetric.cli.options import at_least, metric_keys
from vecmetric.core.blocks import (
    Block,
    Row,
    aligned,
    batches,
    check_counts,
    cut_blocks,
    make_block,
    text_size,
)
from vecmetric.metrics import metric_class
from vecmetric.segments import STDIN, file_name, iter_lines

# Lines of standard input that decide how many systems it holds: some may end in blank hypotheses.
_LINES_SAMPLED = 100


class FieldCountError(ValueError):
    """A tab-separated line has the wrong number of fields."""

    exit_status = 17  # As in sacreBLEU.


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `Corpus` reads, but for -l, which comes with the metrics'."""
    group = parser.add_argument_group("input")
    add = group.add_argument
    add("refs", nargs="*", default=[], metavar="REF", help="reference files; put them first")
    add(
        "--input",
        "-i",
        nargs="*",
        metavar="FILE",
        help="one file per system (default: standard input, with tabs between systems)",
    )
    add(
        "--num-refs",
        "-nr",
        type=at_least(1),
        default=1,
        metavar="N",
        help="the one reference file holds N references on each line, with tabs between",
    )
    files.add_file_options(group)
    datasets.add_test_set_options(parser)


class Corpus:
    """Can be read once, by `blocks` or `whole`. Files of different lengths are an error."""

    names: list[str]
    """One per system: its file, or `System 1`."""
    total: int | None
    """The number of segments, unless every input is a pipe."""
    unfiltered: Block | None = None
    """With -t, the whole test set, before --origlang and --subset."""

    def __init__(self, args: argparse.Namespace) -> None:
        _check_arguments(args)
        references = [[path] for path in args.refs]
        source: list[str] = []
        if args.test_set:
            references, source = datasets.dataset_files(args)
        groups = [[path] for path in args.input or [STDIN]] + references
        if args.source or source:
            groups.append([args.source] if args.source else source)
        files.check_one_stdin(chain(*groups))
        # sacreBLEU keeps its test sets in UTF-8.
        cached = [*references, source] if args.test_set else []
        encodings = ["utf-8" if paths in cached else args.encoding for paths in groups]
        labels = [" + ".join(map(file_name, paths)) for paths in groups]
        self.total = _count_segments(labels, map(files.count_lines, groups, encodings))

        streams: list[Iterable[Any]] = list(map(files.stream_segments, groups, encodings))
        widths = [1] * len(groups)
        first_reference = len(args.input or [STDIN])
        if not args.input:
            widths[0], streams[0] = _systems_on_stdin(args.encoding)
        if args.num_refs > 1:
            widths[first_reference] = args.num_refs
            streams[first_reference] = _split_references(args.refs[0], args)
        self.names = args.input or [f"System {i + 1}" for i in range(widths[0])]
        self._references = len(references) * args.num_refs
        self._labels = [label for label, n in zip(labels, widths, strict=True) for _ in range(n)]
        self._rows = _require_rows(aligned(list(zip(labels, streams, strict=True))), labels[0])
        if max(widths) > 1:
            self._rows = map(_flatten, self._rows)
        if args.test_set:
            rows = list(self._rows)
            kept = datasets.chosen_subset(rows, args)
            self.unfiltered, self._rows, self.total = self._block(rows), iter(kept), len(kept)

    def blocks(self, size: int, longest: int) -> Iterator[Block]:
        """Blocks of about `size` characters. A text of over `longest` characters is an error."""
        for block in cut_blocks(self._rows, len(self.names), self._references, size):
            for label, texts in zip(self._labels, block.systems + block.references, strict=False):
                if len(text := max(texts, key=len)) > longest:
                    raise ValueError(
                        f"segment {block.start + texts.index(text) + 1} of {label} has "
                        f"{len(text):,} characters, and the limit is {longest:,}: split it into "
                        "sentences or paragraphs"
                    )
            yield block

    def whole(self) -> Block:
        """Every segment, in memory."""
        return self._block(list(self._rows))

    def peek(self, size: int) -> Block | None:
        """The whole corpus if it fits one block of `size`. This does not use it up."""
        seen = next(batches(self._rows, size, text_size))
        seen += (more := list(islice(self._rows, 1)))
        self._rows = chain(seen, self._rows)
        return None if more else self._block(seen)

    def _block(self, rows: Sequence[Row]) -> Block:
        return make_block(rows, len(self.names), self._references)


def _check_arguments(args: argparse.Namespace) -> None:
    if args.test_set and args.refs:
        raise ValueError("give either reference files or a test set (-t), not both")
    needs_references = (metric_class(key).needs_references for key in metric_keys(args))
    if not (args.test_set or args.refs) and (not args.source or any(needs_references)):
        raise ValueError("no references: name their files before -i and -m, or a test set with -t")
    if args.num_refs > 1 and len(args.refs) != 1:
        raise ValueError("--num-refs needs exactly one reference file, with tabs in each line")
    if not args.test_set and (args.origlang is not None or args.subset is not None):
        raise ValueError("--origlang and --subset need a test set (-t) and a language pair (-l)")
    for index, path in enumerate(args.input or []):
        if path in args.input[:index]:
            raise ValueError(f"{path} is given twice after -i: name each system once")


def _count_segments(labels: list[str], counts: Iterable[int | None]) -> int | None:
    known = [(label, n) for label, n in zip(labels, counts, strict=True) if n is not None]
    if not known:
        return None
    check_counts(known)
    return known[0][1]


def _require_rows(rows: Iterator[Row], label: str) -> Iterator[Row]:
    first = next(rows, None)
    if first is None:
        raise ValueError(f"{label} is empty: there is nothing to score")
    return chain([first], rows)


def _flatten(row: Row) -> Row:
    return tuple(chain.from_iterable([item] if isinstance(item, str) else item for item in row))


def _systems_on_stdin(encoding: str) -> tuple[int, Iterator[str | list[str]]]:
    """The number of systems, and for each line its hypothesis, or a list of them if several."""
    lines = iter_lines(STDIN, encoding)
    sample = list(islice(lines, _LINES_SAMPLED))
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

    return count, (split(number, line) for number, line in enumerate(chain(sample, lines), 1))


def _split_references(path: str, args: argparse.Namespace) -> Iterator[list[str]]:
    for number, line in enumerate(iter_lines(path, args.encoding), 1):
        *fields, last = line.split("\t", args.num_refs - 1)
        if len(fields) + 1 != args.num_refs:
            raise FieldCountError(
                f"line {number} of {file_name(path)} has {len(fields) + 1} tab-separated "
                f"references, but --num-refs is {args.num_refs}"
            )
        yield [*fields, last.rstrip()]
