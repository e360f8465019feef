"""The experiments of Huang (2018), on its splits: embedding by pooling, by distance, every head.

python benchmarks/reproduce.py DATA --lstm de-en.safetensors --results results.json

`--lstm` is a German-English model from examples/lstm.py. Each figure is kept in `--results` as
soon as it is known, so an interrupted run goes on from there; delete the file to start afresh.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import print_table

from vecmetric import BLEU, CHRF, VecDistanceMetric, VecMLPMetric, read_judgments
from vecmetric.atomic import replacing
from vecmetric.backends import Backend, Embedded, get_backend
from vecmetric.backends.torch_base import gather
from vecmetric.correlation import pearson, tau_wmt14
from vecmetric.formulas.distances import DISTANCES
from vecmetric.io.judgments import Judgments, Scores

T5 = "nmt:google-t5/t5-small"
SPLITS = {
    "Pearson, WMT17 de-en": ("train/da-wmt16.de-en.tsv", "test/da-wmt17.de-en.tsv"),
    "tau, WMT16 de-en": ("train/rr-wmt15.de-en.tsv.gz", "test/rr-wmt16.de-en.tsv.gz"),
}
DIRECT = [
    *((pooling, "l1") for pooling in ("sum", "mean", "last")),
    *(("max", distance) for distance in DISTANCES),
    ("align", "cosine"),
]
# For each split: the thesis's best figure for a model, and the pooling with which it got that.
TRAINED = (
    {
        "mapped": (0.409, "max"),
        "concat": (0.273, "max"),
        "multiply": (0.270, "mean"),
        "add": (0.256, "mean"),
        "difference": (0.185, "sum"),
    },
    {
        "mapped": (0.390, "mean"),
        "pair": (0.195, "sum"),
        "pair, 3 classes": (0.195, "mean"),
        "concat": (0.234, "mean"),
        "multiply": (0.348, "mean"),
    },
)
TRAINED_ON = ("fast", "minilm", "LSTM hidden1")
BASELINES = {"sentBLEU": BLEU(effective_order=True, force=True), "chrF": CHRF()}

read = cache(read_judgments)


class Remembering(Backend):
    """Another backend, opened when it is needed, which is asked for each text only once."""

    def __init__(self, open_backend: Callable[[], Backend]):
        self.open_backend = open_backend
        self.states: dict[tuple[str, str], np.ndarray] = {}

    @cached_property
    def inner(self) -> Backend:
        return self.open_backend()

    needs_source = property(lambda self: self.inner.needs_source)
    contextual = property(lambda self: self.inner.contextual)

    def _embed(self, texts: list[str], sources: list[str] | None) -> Embedded:
        if not texts:
            return self.inner.embed([], [])
        keys = list(zip(texts, sources or texts, strict=True))
        if new := [key for key in keys if key not in self.states]:
            embedded = self.inner.embed(*zip(*new, strict=True))
            self.states.update((key, embedded[i]) for i, key in enumerate(new))
        return gather([self.states[key] for key in keys], self.states[keys[0]].shape[1])

    def background(self) -> Embedded:
        return self.inner.background()

    def spans(self, text: str) -> list[tuple[int, int]]:
        return self.inner.spans(text)

    def signature(self) -> dict[str, Any]:
        return self.inner.signature()


class Results:
    """Figures by name, each worked out once and kept in a JSON file."""

    def __init__(self, path: Path | None):
        self.path = path
        self.known = json.loads(path.read_text()) if path and path.exists() else {}

    def get(self, name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        if name not in self.known:
            self.known[name] = work(*arguments)
            print(name, self.known[name], file=sys.stderr)
            if self.path:
                with replacing(self.path) as temporary:
                    temporary.write_text(json.dumps(self.known, indent=1))
        return self.known[name]


def gaps(metric: Any, rankings: Any) -> np.ndarray:
    """The first translation's score less the second's. Each distinct one is scored once."""
    sides = [
        list(zip(texts, rankings.references, rankings.sources, strict=True))
        for texts in (rankings.first, rankings.second)
    ]
    rows = sorted({*sides[0], *sides[1]}, key=lambda row: row[::-1])
    texts, references, sources = zip(*rows, strict=True)
    score = dict(
        zip(rows, metric.segment_scores(texts, [references], sources=sources), strict=True)
    )
    return np.array([score[first] - score[second] for first, second in zip(*sides, strict=True)])


def agreement(metric: Any, test: Judgments) -> float:
    if isinstance(test, Scores):
        scores = metric.segment_scores(test.hypotheses, [test.references], sources=test.sources)
        return float(pearson(scores, test.scores))
    return float(tau_wmt14(gaps(metric, test), test.labels))


def direct(backend: Backend, options: tuple[str, ...], test: Path) -> float:
    return agreement(VecDistanceMetric(backend, *options), read(test))


def trained(
    backend: Backend, model: str, pooling: str, train: Path, test: Path
) -> dict[str, float]:
    """The model's `figure`; for the pair head also how often its scores order a pair as it does."""
    if model == "mapped":
        metric = VecDistanceMetric(backend, pooling, mapped=True)
    else:
        metric = VecMLPMetric(
            backend, model.split(",")[0], pooling, classes=3 if "3" in model else 1
        )
    # With held-out judgments, a map that does worse than none would be dropped, and not measured.
    options = {"validation": 0} if model == "mapped" else {}
    metric.fit(read(train), progress=False, **options)
    if not model.startswith("pair"):
        return {"figure": agreement(metric, read(test))}
    pairs = read(test)
    verdicts = metric.compare(pairs.first, pairs.second, [pairs.references], sources=pairs.sources)
    alike = (np.sign(gaps(metric, pairs)) == verdicts)[verdicts != 0].mean()
    return {"figure": float(tau_wmt14(verdicts, pairs.labels)), "alike": float(alike)}


def embeddings(lstm_file: str | None, others: list[str]) -> Iterator[tuple[str, Backend]]:
    """One at a time, so that each one's vectors are freed before the next."""
    named = {"fast": "fast", "minilm": "minilm"}
    named |= {"T5 encoder embedding": f"{T5},readout=encoder,layer=0"}
    named |= {name: name for name in others}
    for label, name in named.items():
        yield label, Remembering(partial(get_backend, name))
    if lstm_file:
        sys.path.append(str(Path(__file__).parent.parent / "examples"))
        import lstm

        model = lstm.Translator.load(lstm_file)
        for readout in lstm.DECODER_READOUTS:
            yield f"LSTM {readout}", Remembering(partial(get_backend, model, readout=readout))


def thesis(args: argparse.Namespace, results: Results) -> None:
    grids: dict[str, list[list[str]]] = {split: [] for split in SPLITS}
    heads: dict[str, dict[str, list[str]]] = {split: {} for split in SPLITS}
    for label, backend in embeddings(args.lstm, args.backends):
        for (split, files), models in zip(SPLITS.items(), TRAINED, strict=True):
            train, test = (args.data / file for file in files)
            figures = [
                results.get(f"{split}; {label}; {' '.join(how)}", direct, backend, how, test)
                for how in DIRECT
            ]
            grids[split].append([label, *map(shown, figures)])
            if label in (*TRAINED_ON, *args.backends):
                found = [
                    results.get(f"{split}; {label}; {m}", trained, backend, m, pooling, train, test)
                    for m, (_, pooling) in models.items()
                ]
                heads[split][label] = [
                    shown(f["figure"]) + (f" ({f['alike']:.0%})" if "alike" in f else "")
                    for f in found
                ]
    for (split, files), models in zip(SPLITS.items(), TRAINED, strict=True):
        print(f"\n{split}: {baselines(split, args.data / files[1], results)}\n")
        print_table(["embedding", *(" ".join(how) for how in DIRECT)], grids[split])
        print(f"\n{split}, trained on {files[0]}\n")
        rows = [
            [model, pooling, shown(figure), *ours]
            for (model, (figure, pooling)), *ours in zip(
                models.items(), *heads[split].values(), strict=True
            )
        ]
        print_table(["model", "pooling", "thesis", *heads[split]], rows)


def decoder_states(args: argparse.Namespace, results: Results) -> None:
    """t5-small only translates out of English, so it cannot be judged on the thesis's files."""
    split, test = "tau, WMT12 en-de", args.data / "train/rr-wmt12.en-de.tsv.gz"
    backend = Remembering(partial(get_backend, T5, trg_lang="de"))
    rows = [
        [" ".join(how), shown(results.get(f"{split}; {' '.join(how)}", direct, backend, how, test))]
        for how in (("align", "cosine"), ("max", "l1"), ("mean", "l1"), ("max", "canberra"))
    ]
    print(f"\n{split}: {baselines(split, test, results)}\n")
    print_table(["t5-small's decoder", "tau"], rows)


def training_time(args: argparse.Namespace, _: Results) -> None:
    """Times are never kept. The first includes importing torch's optimiser."""
    rankings = read(args.data / "train/rr-wmt12.xx-en.tsv.gz").take(np.arange(20_000))
    rows = []
    for head in ("concat", "multiply", "add", "difference", "pair"):
        wall, processor = time.perf_counter(), time.process_time()
        VecMLPMetric("fast", head).fit(rankings, progress=False)
        spent = time.perf_counter() - wall, time.process_time() - processor
        rows.append([head, *(f"{seconds:.1f}" for seconds in spent)])
    print("\nTraining on 20,000 rankings with fast, embedding included\n")
    print_table(["head", "seconds", "processor seconds"], rows)


def baselines(split: str, test: Path, results: Results) -> str:
    return ", ".join(
        f"{name} {shown(results.get(f'{split}; {name}', agreement, metric, read(test)))}"
        for name, metric in BASELINES.items()
    )


def shown(figure: float) -> str:
    return f"{figure:.3f}".replace("0.", ".", 1)


def main() -> None:
    parts = {"thesis": thesis, "decoder": decoder_states, "time": training_time}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder with train/ and test/")
    parser.add_argument("--lstm", metavar="FILE", help="adds the LSTM's read-outs")
    parser.add_argument("--backends", nargs="+", default=[], help="more, such as w2v:PATH")
    parser.add_argument("--results", type=Path, metavar="FILE", help="keeps figures between runs")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    args = parser.parse_args()
    results = Results(args.results)
    for part in args.only:
        parts[part](args, results)


if __name__ == "__main__":
    main()
