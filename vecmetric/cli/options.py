"""The flags that choose and configure metrics, shared by the subcommands."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from sacrebleu.metrics import BLEU, CHRF

from vecmetric.metrics import KEYS, make_metric
from vecmetric.text.language_pairs import standard_pair
from vecmetric.text.languages import target_language

if TYPE_CHECKING:
    from vecmetric.core.metric import Metric


class Parser(argparse.ArgumentParser):
    """Reports a bad argument in one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def at_least(lowest: int) -> Any:
    """An argparse `type`: a whole number from `lowest` up."""

    def integer(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text} is below {lowest}")
        return int(text)

    return integer


def _language_pair(text: str) -> str:
    try:
        return standard_pair(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def add_metric_options(parser: argparse.ArgumentParser, default: Sequence[str] = ("bleu",)) -> None:
    """Add the flags that `build_metrics` reads. One stored as `KEY_NAME` goes to metric KEY."""
    parser.set_defaults(default_metrics=list(default))
    add = parser.add_argument_group("metrics").add_argument
    add(
        "--metrics",
        "-m",
        nargs="+",
        choices=KEYS,
        type=str.lower,
        metavar="METRIC",
        help=f"any of {' '.join(KEYS)} (default: {' '.join(default)})",
    )
    add(
        "--language-pair",
        "-l",
        dest="langpair",
        type=_language_pair,
        help="such as en-de or en-zh_CN; the target language chooses tokenizer and stemmer",
    )
    add(
        "--backend",
        help="token vectors for vec and mlp: fast (default), accurate, minilm, w2v:PATH, "
        "hf:NAME_OR_FOLDER or nmt:NAME_OR_FOLDER",
    )
    add(
        "--model",
        action="append",
        default=[],
        metavar="FOLDER",
        help="a saved metric, in place of the one of its kind in -m; may be repeated",
    )
    add(
        "--device", help="where an encoder runs: cpu, cuda, cuda:1 (default: a GPU if there is one)"
    )
    add(
        "--precision",
        choices=["fast", "float32"],
        help="an encoder's arithmetic (default: fast for accurate, which is 8-bit on x86 CPUs)",
    )
    add(
        "--meteor-synonyms",
        metavar="SOURCE",
        help="turn on METEOR's synonym stage: wordnet, a WordNet folder, or a backend such as fast",
    )
    add(
        "--comet-model",
        metavar="MODEL",
        help="a COMET checkpoint's hub name or folder (default: Unbabel/wmt22-comet-da)",
    )
    _add_bleu_options(parser)
    _add_chrf_options(parser)
    _add_ter_options(parser)


def _add_bleu_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("BLEU and sentbleu").add_argument
    add(
        "--smooth-method",
        "-s",
        dest="bleu_smooth_method",
        choices=list(BLEU.SMOOTH_DEFAULTS),
        default="exp",
        help="for n-gram orders with no match (default: exp)",
    )
    add(
        "--smooth-value",
        "-sv",
        dest="bleu_smooth_value",
        type=float,
        metavar="VALUE",
        help="for floor (default: 0.1) and add-k (default: 1)",
    )
    add(
        "--tokenize",
        "-tok",
        dest="bleu_tokenize",
        choices=list(BLEU.TOKENIZERS),
        help="default: zh, ja-mecab or ko-mecab for those target languages, else 13a",
    )
    add("--lowercase", "-lc", dest="bleu_lowercase", action="store_true", help="ignore case")
    add("--force", dest="bleu_force", action="store_true", help="accept text that looks tokenized")


def _add_chrf_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("chrF").add_argument
    for flags, default, text in [
        (["--chrf-char-order", "-cc"], CHRF.CHAR_ORDER, "longest character n-gram"),
        (["--chrf-word-order", "-cw"], CHRF.WORD_ORDER, "longest word n-gram; 2 gives chrF++"),
        (["--chrf-beta"], CHRF.BETA, "weight of recall against precision"),
    ]:
        add(*flags, type=at_least(0), default=default, metavar="N", help=f"{text} ({default})")
    add("--chrf-whitespace", action="store_true", help="count spaces as characters")
    add("--chrf-lowercase", action="store_true", help="ignore case")
    add("--chrf-eps-smoothing", action="store_true", help="smooth as chrF++.py, NLTK and Moses do")


def _add_ter_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("TER").add_argument
    add("--ter-case-sensitive", action="store_true", help="keep case")
    add("--ter-asian-support", action="store_true", help="split Chinese and Japanese characters")
    add("--ter-no-punct", action="store_true", help="drop punctuation")
    add("--ter-normalized", action="store_true", help="normalize and tokenize first")


def metric_keys(args: argparse.Namespace) -> list[str]:
    """The names in `-m`, each once. The default applies only without `--model`."""
    return list(dict.fromkeys(args.metrics or ([] if args.model else args.default_metrics)))


def metric_options(args: argparse.Namespace, key: str) -> dict[str, Any]:
    """The constructor arguments that the flags give metric `key`, language and backend aside."""
    prefix = {"sentbleu": "bleu_", "chrf++": "chrf_"}.get(key, f"{key}_")
    options = {
        name.removeprefix(prefix): value
        for name, value in vars(args).items()
        if name.startswith(prefix) and value is not None
    }
    if key == "chrf++":
        options["word_order"] = 2
    return options


def build_metrics(args: argparse.Namespace, *, sentence_level: bool = False) -> list["Metric"]:
    """The metrics of `-m` in the order given, then any other `--model`.

    `sentence_level` gives BLEU the effective order that single segments need.
    """
    shared = {"trg_lang": target_language(args.langpair)}
    names = ("backend", "device", "precision")
    shared |= {name: vars(args)[name] for name in names if vars(args)[name]}
    saved = []
    if args.model:
        from vecmetric.metrics.loading import load

        saved = [load(folder, **shared) for folder in dict.fromkeys(args.model)]
    metrics = []
    for key in metric_keys(args):
        own = [metric for metric in saved if metric.key == key]
        metrics += own or [make_metric(key, **shared, **metric_options(args, key))]
    metrics += [metric for metric in saved if metric not in metrics]
    return [metric.for_segments() for metric in metrics] if sentence_level else metrics
