"""`vecmetric train`: fits a metric to judgments, and saves it for `--model`."""

import argparse
import logging
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from vecmetric.backends import PRECISIONS
from vecmetric.cli.options import Parser
from vecmetric.formulas.distances import DISTANCES
from vecmetric.formulas.heads import HEADS
from vecmetric.formulas.pooling import POOLINGS
from vecmetric.io import store
from vecmetric.io.judgments import Judgments, read_judgments
from vecmetric.metrics import KEYS, make_metric
from vecmetric.metrics.loading import load
from vecmetric.text.languages import target_language
from vecmetric.train import Options

# The flags that say what a new model of each kind is.
_SHAPES = {
    "mlp": ("head", "pooling", "classes"),
    "vec": ("pooling", "distance", "mapped"),
    "qe": (),
    "vote": ("classifier", "voters"),
}
_SETTINGS = [option.name for option in fields(Options)]

logger = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.labels and len(args.judgments) > 1:
        parser.error("--labels goes with one judgments file")
    settings = _given(args, _SETTINGS)
    Options(**settings)  # Whatever can be checked is checked before the long work.
    _check_output(args)
    judgments = [read_judgments(f, args.labels, encoding=args.encoding) for f in args.judgments]

    metric = _metric(args, judgments)
    if metric.key == "vote" or (metric.key == "vec" and not metric.mapped):
        kind = "vote" if metric.key == "vote" else "vec without --mapped"
        _refuse(settings, ("seed", "progress", "validation"), f"does not apply to {kind}")
    if metric.key == "vote":
        settings.pop("progress", None)
    metric.fit(judgments, **settings).save(args.output)
    rows = sum(map(len, judgments))
    logger.info(f"trained {metric.name} on {rows:,} judgments; use it with --model {args.output}")


def _parser() -> Parser:
    parser = Parser(
        prog="vecmetric train",
        description="Fit a metric to human scores or rankings, and save it in a folder.",
    )
    add = parser.add_argument
    add("judgments", nargs="+", metavar="FILE", help="TSV, CSV, JSON Lines or |||; put them first")
    add("--output", "-o", required=True, metavar="FOLDER", help="where the model is saved")
    add("--overwrite", action="store_true", help="replace a model that is in that folder")
    add("--labels", metavar="FILE", help="the labels of a ||| file (default: NAME.answers)")
    add("--encoding", "-e", default="utf-8", help="of the judgments (default: utf-8)")
    add("--language-pair", "-l", dest="langpair", help="default: the judgments', if they share one")

    add = parser.add_argument_group("the metric").add_argument
    add("--metric", "-m", choices=list(_SHAPES), type=str.lower, help="default: mlp")
    add("--model", metavar="FOLDER", help="go on training this saved model instead")
    add("--backend", help="fast (default), accurate, minilm, w2v:PATH, hf:NAME or nmt:NAME")
    add("--device", help="where an encoder runs: cpu, cuda, cuda:1")
    add("--precision", choices=PRECISIONS, help="an encoder's arithmetic")
    add("--head", choices=["align", *HEADS], help="mlp: its network (default: align)")
    add("--classes", type=int, choices=[1, 3], help="mlp: the pair head's outputs (default: 1)")
    add("--pooling", choices=["align", *POOLINGS], help="default: align; max for the other heads")
    add("--distance", choices=list(DISTANCES), help="vec (default: cosine for align, else l1)")
    add("--mapped", action="store_true", default=None, help="vec: also learn a linear map")
    add("--classifier", choices=["logistic", "svm", "ann"], help="vote (default: logistic)")
    voters = [key for key in KEYS if key != "vote"]
    add("--voters", nargs="+", choices=voters, metavar="METRIC", help=f"vote: {' '.join(voters)}")

    _add_settings(parser.add_argument_group("training"))
    return parser


def _add_settings(group: Any) -> None:
    """A flag for each field of `Options`. One that is not given is `None`."""
    for option in fields(Options):
        flag, text = _flag(option.name), option.metadata["help"]
        kind = (get_args(option.type) or [option.type])[0]  # Less its `| None`.
        if kind is bool:
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
            continue
        if option.default is not None:
            text += f" (default: {option.default})"
        if items := get_args(kind):
            group.add_argument(flag, type=items[0], nargs="+", metavar="N", help=text)
        else:
            choices = option.metadata.get("choices")
            metavar = None if choices else "N"
            group.add_argument(flag, type=kind, choices=choices, metavar=metavar, help=text)


def _check_output(args: argparse.Namespace) -> None:
    store.check_writable(args.output)
    output = Path(args.output)
    continued = args.model and Path(args.model).resolve() == output.resolve()
    if (output / "config.json").exists() and not (args.overwrite or continued):
        raise ValueError(f"{output} already holds a model: name another folder, or add --overwrite")


def _metric(args: argparse.Namespace, judgments: list[Judgments]) -> Any:
    shared = _given(args, ["backend", "device", "precision"])
    shape = _given(args, [name for names in _SHAPES.values() for name in names])
    if args.model:
        _refuse(shape, (), "cannot change the saved --model: drop one of the two flags")
        metric = load(args.model, trg_lang=target_language(args.langpair), **shared)
        if args.metric not in (None, metric.key):
            raise ValueError(f"{args.model} holds a {metric.key} model, not {args.metric}")
        return metric

    key = args.metric or "mlp"
    _refuse(shape, _SHAPES[key], f"does not apply to {key}: choose the metric with -m")
    shared["trg_lang"] = target_language(args.langpair) or _shared_language(judgments)
    if "voters" in shape:
        shape["metrics"] = [make_metric(voter, **shared) for voter in shape.pop("voters")]
    return make_metric(key, **shared, **shape)


def _shared_language(judgments: list[Judgments]) -> str:
    pairs = {pair for judged in judgments for pair in judged.language_pairs or [""]}
    languages = set(map(target_language, pairs))
    return languages.pop() if len(languages) == 1 else ""


def _given(args: argparse.Namespace, names: list[str]) -> dict[str, Any]:
    return {name: vars(args)[name] for name in names if vars(args)[name] is not None}


def _refuse(given: dict[str, Any], allowed: tuple[str, ...], reason: str) -> None:
    """A flag that would have no effect is an error."""
    for name in given:
        if name not in allowed:
            raise ValueError(f"{_flag(name)} {reason}")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
