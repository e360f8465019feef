"""Builds voters, and turns them into data and back."""

import json
from os import fspath
from typing import Any

from vecmetric.core.metric import Metric, check_metric
from vecmetric.io.store import Arrays
from vecmetric.metrics import KEYS, make_metric, metric_class
from vecmetric.metrics.lexical.bleu import baseline_bleu
from vecmetric.metrics.vote.tally import voter_name

DEFAULT = ("sentbleu", "rougel", "meteor")


def build(voter: Any, trg_lang: str) -> Metric:
    """A voter from its name, or a copy of an object, which later training then leaves as it is."""
    if isinstance(check_metric(voter), Metric):
        return voter.without_cache()
    if voter.lower() in ("bleu", "sentbleu"):
        return baseline_bleu(trg_lang)
    return make_metric(voter, trg_lang=trg_lang)


def state(voter: Any, key: str | None) -> tuple[Any, Arrays]:
    """What `restore_all` needs. `key` is the name that the voter was built from, if any."""
    if voter.key not in KEYS or type(voter) is not metric_class(voter.key):
        raise ValueError(f"cannot save the voter {type(voter).__name__}: it is not vecmetric's own")
    if hasattr(voter, "state"):
        return voter.state()
    if key:
        return key, {}
    portable = {name: value for name, value in voter.arguments.items() if name != "device"}
    try:
        arguments = json.dumps(portable, default=fspath)
    except TypeError as error:
        raise ValueError(
            f"cannot save the voter {voter_name(voter)}: give its options as plain values or "
            f"names, not objects ({error})"
        ) from error
    return {"metric": voter.key, "options": json.loads(arguments)}, {}


def restore_all(
    configs: list[Any], arrays: Arrays, backend: Any, device: str | None, trg_lang: str
) -> list[Any]:
    """Each voter, or its name. Voter i's arrays have names that begin `i.`.

    `backend` goes to the voters that were trained on a live object, or to all if none was.
    """
    live = [isinstance(c, dict) and not c.get("backend", {}).get("recipe", True) for c in configs]
    restored = []
    for place, config in enumerate(configs):
        if isinstance(config, str):
            restored.append(config)
        elif "options" in config:
            restored.append(make_metric(config["metric"], **config["options"], device=device))
        else:
            prefix = f"{place}."
            own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            given = backend if live[place] or not any(live) else None
            restore = metric_class(config["metric"]).restore
            restored.append(restore(config, own, backend=given, device=device, trg_lang=trg_lang))
    return restored
