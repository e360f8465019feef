"""Scores a short corpus with sacreBLEU's own classes, which finish before NumPy would be ready."""

import argparse
from typing import Any

from sacrebleu.metrics import METRICS

from vecmetric.cli import options, printing
from vecmetric.cli.corpus import Corpus
from vecmetric.core.blocks import Block
from vecmetric.metrics.lexical import route
from vecmetric.text.languages import base_language, target_language, warn_if_unsplit

# No larger corpus is small under any metric.
_MOST_CHARACTERS = 1 << 20


def score_if_small(args: argparse.Namespace, corpus: Corpus) -> list[Any]:
    """Score and print, and return the metrics used; or return none and leave the corpus unread."""
    keys = options.metric_keys(args)
    needs_ours = args.paired_bs or args.paired_ar or args.confidence or args.model or args.scheduler
    if needs_ours or args.segments or not corpus.is_plain:
        return []
    if not all(_family(key).upper() in METRICS for key in keys):
        return []
    if (block := corpus.peek(_MOST_CHARACTERS)) is None:
        return []
    metrics = {key: _sacrebleu_metric(args, key) for key in keys}
    if route.kernels_count(metrics.items(), *block.systems, *block.references):
        return []
    for metric in metrics.values():
        warn_if_unsplit(metric, [text for stream in block.references for text in stream])
    _score(args, corpus.names, block, metrics)
    return list(metrics.values())


def _family(key: str) -> str:
    """chrF++ is chrF with another option."""
    return key.rstrip("+")


def _sacrebleu_metric(args: argparse.Namespace, key: str) -> Any:
    settings = options.metric_options(args, key)
    if key == "bleu":
        settings["effective_order"] = args.sentence_level
        settings["trg_lang"] = base_language(target_language(args.langpair))
    return METRICS[_family(key).upper()](**settings)


def _score(
    args: argparse.Namespace, names: list[str], block: Block, metrics: dict[str, Any]
) -> None:
    if args.sentence_level:
        (metric,) = metrics.values()
        segments = zip(*block.systems, *block.references, strict=True)
        scores = [metric.sentence_score(text, references) for text, *references in segments]
        printing.print_sentences(args, metric.get_signature(), scores)
        return
    columns = []
    for key, metric in metrics.items():
        metric._ref_cache = metric._cache_references(block.references)
        scores = [metric.corpus_score(texts, None) for texts in block.systems]
        columns.append((key, metric.get_signature(), scores))
    printing.print_scores(args, names, columns)
