"""The systems, references and source that a command line names, read in step."""

import argparse
import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING

from vecmetric.cli import columns, datasets, files
from vecmetric.cli.columns import Column, Reader
from vecmetric.cli.labels import LabelColumns, Labels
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
from vecmetric.io.structured import file_format
from vecmetric.io.structured.fields import parse_fields
from vecmetric.metrics import metric_class
from vecmetric.segments import STDIN
from vecmetric.text.languages import target_language

if TYPE_CHECKING:
    from vecmetric.io.structured.matching import Stream

_NO_REFERENCES = "no references: name their files before -i and -m, or a test set with -t"

logger = logging.getLogger(__name__)


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `Corpus` reads, but for -l, which comes with the metrics'."""
    group = parser.add_argument_group(
        "input", "Files are plain text, unless named .jsonl, .json, .csv, .xlf, .xliff or .tmx."
    )
    add = group.add_argument
    add(
        "refs",
        nargs="*",
        default=[],
        metavar="REF",
        help="reference files, or JSON Lines or CSV files that hold hypotheses too; put them first",
    )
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
    add("--groups", metavar="FILE", help="each segment's domain, document or language pair")
    files.add_file_options(group)
    datasets.add_test_set_options(parser)


def input_paths(args: argparse.Namespace) -> list[str]:
    """Every file that `Corpus` may read."""
    return [*args.refs, *(args.input or [STDIN]), *filter(None, [args.source, args.groups])]


class Corpus:
    """Its texts can be read once, by `blocks` or `whole`. Files of different lengths are an error.

    It fills in `args.langpair` if the files name one pair, and `args.input` if the files that were
    given first hold the hypotheses too.
    """

    names: list[str]
    """One per system: the name that its file gives it, or its file, or `System 1`."""
    total: int | None
    """The number of segments, unless every input is a pipe."""
    unfiltered: Block | None = None
    """With -t, the whole test set, before --origlang and --subset."""
    labels: Iterable[Labels]
    """Each segment's, from the first, however often it is iterated. It may go on past the last."""
    pairs: list[str]
    """The language pairs, if there are several; else empty."""
    mixes_languages: bool
    """Whether those pairs have more than one target language."""
    has_groups: bool
    is_plain: bool
    """Whether all inputs are plain text, with no --groups."""
    _rows: Iterator[Row]

    def __init__(self, args: argparse.Namespace) -> None:
        _take_whole_files_as_input(args)
        _check_arguments(args)
        files.check_one_stdin(input_paths(args))
        given = {"reference": args.refs or args.test_set, "source": args.source or args.test_set}
        reader = Reader(args, [r for r, file in (given | {"group": args.groups}).items() if file])
        reader.check_fields(input_paths(args))
        references, sources = _references_and_source(args, reader)
        systems = [(p, own) for p in args.input or [] for own in reader.columns(p, "hypothesis")]
        groups = reader.add_groups(args.groups) if args.groups else None
        reader.match()
        references = references or reader.own_columns("reference")
        sources = sources or reader.own_columns("source")
        if not references and (not sources or _needs_references(args)):
            raise ValueError(_NO_REFERENCES + ", or their field with --fields ref=NAME")

        counted = [column for _, column in systems] + references + sources
        self.total = _count_segments([*counted, groups] if groups else counted)
        if args.input:
            hypotheses, self.names = [column for _, column in systems], _system_names(systems)
        else:
            hypotheses = [columns.systems_on_stdin(args.encoding)]
            self.names = [f"System {i + 1}" for i in range(hypotheses[0].width)]
        self._read_in_step(hypotheses, references, sources, groups)

        self.labels = labels = LabelColumns(reader.store, groups, args.langpair)
        self.is_plain, self.has_groups = reader.store is None, labels.has("group")
        self._has_documents = labels.has("document")
        self.pairs = labels.pairs if len(labels.pairs) > 1 else []
        if len(languages := set(map(target_language, labels.pairs))) == 1:
            args.langpair = args.langpair or labels.pairs[0]
        self.mixes_languages = len(languages) > 1
        if args.test_set:
            rows = list(self._rows)
            kept = datasets.chosen_subset(list(zip(rows, labels, strict=False)), args)
            self.unfiltered, self.total = self._block(rows), len(kept)
            self._rows, self.labels = (row for row, _ in kept), [label for _, label in kept]

    def blocks(self, size: int, longest: int) -> Iterator[Block]:
        """Blocks of about `size` characters. A text of over `longest` characters is an error."""
        for block in cut_blocks(self._rows, len(self.names), self._references, size):
            for label, texts in zip(self._files, block.systems + block.references, strict=False):
                if len(text := max(filter(None, texts), key=len, default="")) > longest:
                    raise ValueError(
                        f"segment {block.start + texts.index(text) + 1} of {label} has "
                        f"{len(text):,} characters, and the limit is {longest:,}: split it into "
                        "sentences or paragraphs"
                    )
            yield block

    def whole(self) -> Block:
        """Every segment, in memory. This does not use it up."""
        rows = list(self._rows)
        self._rows = iter(rows)
        return self._block(rows)

    def peek(self, size: int) -> Block | None:
        """The whole corpus if it fits one block of `size`. This does not use it up."""
        seen = next(batches(self._rows, size, text_size))
        seen += (more := list(islice(self._rows, 1)))
        self._rows = chain(seen, self._rows)
        return None if more else self._block(seen)

    def groups(self) -> list[str] | None:
        """Each segment's group, if there are groups."""
        return [str(labels.group) for labels in self.labels] if self.has_groups else None

    def documents(self) -> list[str] | None:
        """Each segment's document, if the files name more than one."""
        if not self._has_documents:
            return None
        documents = [str(labels.document) for labels in self.labels]
        return documents if len(set(documents)) > 1 else None

    def short_names(self) -> list[str]:
        """`names`, with files' names shortened."""
        from vecmetric.ranking import short_names

        return short_names(self.names) if self.names == self._paths else self.names

    def require_one_language(self, command: str) -> None:
        if self.mixes_languages:
            raise ValueError(
                f"{command} takes one target language, and the input has {' '.join(self.pairs)}: "
                "choose a pair with -l"
            )

    def _read_in_step(
        self,
        hypotheses: list[Column],
        references: list[Column],
        sources: list[Column],
        groups: "Stream | None",
    ) -> None:
        every = hypotheses + references + sources
        self._paths = [column.label for column in hypotheses]
        self._references = sum(column.width for column in references)
        self._files = [column.label for column in every for _ in range(column.width)]
        streams = [(column.label, column.entries) for column in every]
        if groups:  # Only its length is wanted here, to hold that of a pipe against it.
            streams.append((groups.label, repeat((), groups.size)))
        self._rows = _require_rows(aligned(streams), every[0].label)
        if groups or max(column.width for column in every) > 1:
            self._rows = map(_flatten, self._rows)

    def _block(self, rows: Sequence[Row]) -> Block:
        return make_block(rows, len(self.names), self._references)


def _needs_references(args: argparse.Namespace) -> bool:
    return any(metric_class(key).needs_references for key in metric_keys(args))


def _take_whole_files_as_input(args: argparse.Namespace) -> None:
    """`vecmetric data.jsonl` scores the hypotheses in that file, and not standard input."""
    if args.input or not args.refs or not all(map(file_format, args.refs)):
        return
    needed = {"hypothesis", "reference" if _needs_references(args) else "source"}
    fields = parse_fields(args.fields)
    if all(needed <= columns.held_roles(path, fields, args.encoding) for path in args.refs):
        args.input, args.refs = args.refs, []
        logger.info(f"the hypotheses are those in {', '.join(args.input)}; -i names others")


def _check_arguments(args: argparse.Namespace) -> None:
    if args.test_set and args.refs:
        raise ValueError("give either reference files or a test set (-t), not both")
    if not (args.test_set or args.refs or any(map(file_format, args.input or []))) and (
        not args.source or _needs_references(args)
    ):
        raise ValueError(_NO_REFERENCES)
    if args.num_refs > 1 and (len(args.refs) != 1 or file_format(args.refs[0])):
        raise ValueError("--num-refs needs exactly one reference file, with tabs in each line")
    if not args.test_set and (args.origlang is not None or args.subset is not None):
        raise ValueError("--origlang and --subset need a test set (-t) and a language pair (-l)")
    for index, path in enumerate(args.input or []):
        if path in args.input[:index]:
            raise ValueError(f"{path} is given twice after -i: name each system once")


def _references_and_source(
    args: argparse.Namespace, reader: Reader
) -> tuple[list[Column], list[Column]]:
    """The columns from the files that were given for these roles."""
    sources = []
    if args.test_set:  # sacreBLEU keeps its test sets in UTF-8.
        streams, source = datasets.dataset_files(args)
        references = [columns.text_column(paths, "utf-8") for paths in streams]
        sources = [columns.text_column(source, "utf-8")]
    elif args.num_refs > 1:
        references = [columns.tabbed_references(args.refs[0], args.num_refs, args.encoding)]
    else:
        references = [column for path in args.refs for column in reader.columns(path, "reference")]
    return references, reader.columns(args.source, "source")[:1] if args.source else sources


def _system_names(systems: list[tuple[str, Column]]) -> list[str]:
    for _, column in systems:
        if column.width > 1:
            raise ValueError(
                f"{column.label} has up to {column.width} hypotheses in a row, and scoring takes "
                "one: name its field with --fields hyp=NAME, or choose one with vecmetric mbr"
            )
    names = [column.system or path for path, column in systems]
    if len(set(names)) == len(names):
        return names
    return [f"{path}: {column.system}" if column.system else path for path, column in systems]


def _count_segments(counted: Sequence["Column | Stream"]) -> int | None:
    known = [(own.label, own.size) for own in counted if own.size is not None]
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
