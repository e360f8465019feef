"""Test sets by name, through sacreBLEU's dataset code and its cache."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sacrebleu import DATASETS, utils


def add_test_set_options(parser: argparse.ArgumentParser) -> None:
    """Add the flags that choose a test set, or a part of one."""
    add = parser.add_argument_group("test sets by name").add_argument
    add("--test-set", "-t", help="in place of reference files; join several with commas")
    add("--origlang", "-ol", help="keep segments first written in this language, or non-LANGUAGE")
    add("--subset", help="keep documents whose annotation matches this regular expression")


def add_test_set_actions(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `run_test_set_action` answers."""
    add = parser.add_argument_group("test sets: print and stop").add_argument
    add("--list", action="store_true", help="the test sets; with -t, its pairs and their fields")
    add("--echo", nargs="+", metavar="FIELD", help="fields of -t, such as src, ref, docid or all")
    add("--citation", "--cite", action="store_true", help="the BibTeX entry of -t")
    add("--download", metavar="TEST_SET", help="fetch a test set into sacreBLEU's cache")


def run_test_set_action(args: argparse.Namespace) -> bool:
    """Do what --download, --list, --citation or --echo asks. False if there is none of them."""
    if not (args.download or args.list or args.citation or args.echo):
        return False
    with dataset_errors():
        if args.download:
            for name in _checked_names(args.download, args.langpair):
                for pair in [args.langpair] if args.langpair else DATASETS[name].langpairs:
                    utils.download_test_set(name, pair)
        elif args.list:
            _print_list(args.test_set, args.langpair)
        elif args.citation:
            for name in _checked_names(args.test_set, None):
                if not DATASETS[name].citation:
                    raise ValueError(f"there is no citation for {name}")
                print(DATASETS[name].citation)
        else:
            for name in _chosen_names(args):
                utils.print_test_set(name, args.langpair, args.echo, args.origlang, args.subset)
    return True


def dataset_files(args: argparse.Namespace) -> tuple[list[list[str]], list[str]]:
    """The files of each reference stream, and of the source: one from each test set in -t."""
    names = _chosen_names(args)
    with dataset_errors():
        references = [utils.get_reference_files(name, args.langpair) for name in names]
        sources = [utils.get_source_file(name, args.langpair) for name in names]
    counts = {name: len(files) for name, files in zip(names, references, strict=True)}
    if len(set(counts.values())) > 1 or not references[0]:
        raise ValueError(f"each test set needs the same number of references, not {counts}")
    return [list(stream) for stream in zip(*references, strict=True)], sources


def chosen_subset(segments: list[Any], args: argparse.Namespace) -> list[Any]:
    """What --origlang and --subset keep of a test set's segments."""
    with dataset_errors():
        kept = utils.filter_subset(
            [segments], args.test_set, args.langpair, args.origlang, args.subset
        )[0]
    if not kept:
        raise ValueError(
            f"{args.test_set} has no segment with origlang={args.origlang} subset={args.subset}"
        )
    return kept


@contextmanager
def dataset_errors() -> Iterator[None]:
    """Give the failures of sacreBLEU's dataset code, some of which have no type, one that has."""
    try:
        yield
    except re.error as error:
        raise ValueError(f"--subset is not a regular expression: {error}") from error
    except Exception as error:
        if type(error) is Exception:
            raise ValueError(str(error)) from error
        if type(error).__module__ == "urllib.error":
            raise OSError(
                f"the test set is not in {utils.SACREBLEU_DIR} and cannot be downloaded "
                f"({error}): run --download with a network, and copy that folder here"
            ) from error
        raise


def _chosen_names(args: argparse.Namespace) -> list[str]:
    names = _checked_names(args.test_set, args.langpair)
    if args.langpair is None:
        raise ValueError(f"-t needs a language pair (-l): {_pairs(names[0])}")
    return names


def _checked_names(test_sets: str | None, langpair: str | None) -> list[str]:
    if not test_sets:
        raise ValueError("name a test set with -t; --list shows them")
    names = test_sets.split(",")
    for name in names:
        if name not in DATASETS:
            raise ValueError(f"unknown test set {name!r}; --list shows them")
        if langpair is not None and langpair not in DATASETS[name].langpairs:
            raise ValueError(f"no language pair {langpair!r}: {_pairs(name)}")
    return names


def _pairs(name: str) -> str:
    return f"{name} has {' '.join(DATASETS[name].langpairs)}"


def _print_list(test_set: str | None, langpair: str | None) -> None:
    if test_set:
        for name in _checked_names(test_set, langpair):
            for pair in [langpair] if langpair else DATASETS[name].langpairs:
                print(f"{pair}: {', '.join(DATASETS[name].fieldnames(pair))}")
        return
    if langpair is None:
        names, scope = utils.get_available_testsets(), ""
    elif "-" in langpair:
        names, scope = utils.get_available_testsets_for_langpair(langpair), f" for {langpair}"
    else:
        raise ValueError(f"--list needs a pair of languages such as en-de, not {langpair!r}")
    print(f"The available test sets{scope} are:")
    for name in sorted(names):
        print(f"{name:<30}: {(DATASETS[name].description or '').strip()}")
