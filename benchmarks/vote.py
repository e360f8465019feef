"""Accuracy of the weighted vote on the WMT12 rankings: python benchmarks/vote.py DATA

Each classifier is trained on train/rr-wmt12.xx-en and judged on its other half in test/.
"""

import argparse
from pathlib import Path

import numpy as np

from vecmetric import BleuMeteorRougeVote, FunctionMetric, read_judgments
from vecmetric.core.metric import Metric
from vecmetric.correlation import accuracy
from vecmetric.io.judgments import Rankings
from vecmetric.metrics import make_metric
from vecmetric.metrics.vote.classifiers import CLASSIFIERS
from vecmetric.metrics.vote.voters import DEFAULT

FILE = "rr-wmt12.xx-en.tsv.gz"


def remembered(metric: Metric) -> Metric:
    """A voter that scores each pair once, however many classifiers read it."""
    scores = {}

    def score(hypotheses, references, sources):
        pairs = list(zip(hypotheses, references, strict=True))
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in scores]:
            texts, against = zip(*new, strict=True)
            scores.update(zip(new, metric.segment_scores(texts, [against]), strict=True))
        return [scores[pair] for pair in pairs]

    return FunctionMetric(score, metric.key)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train/ and test/")
    parser.add_argument("--backend", default="fast", help="of the mlp voter (default: fast)")
    args = parser.parse_args()
    train, test = (read_judgments(args.data / half / FILE) for half in ("train", "test"))
    assert isinstance(test, Rankings)
    seen = set(train.references)
    unseen = np.array([reference not in seen for reference in test.references])
    print(f"{len(test):,} rankings, {unseen.sum():,} with an unseen reference\n")
    print("| metric | all rows | unseen reference | score agrees with `compare` | weights |")
    print("|---|---|---|---|---|")

    def report(name: str, metric, is_vote: bool = False) -> None:
        verdicts = metric.compare(test.first, test.second, [test.references])
        cells = [f"{accuracy(verdicts, test.labels, rows):.4f}" for rows in (None, unseen)]
        if is_vote:
            rows = metric.system_statistics([test.first, test.second], [test.references])
            first, second = metric.score_rows(rows)
            cells.append(f"{accuracy(first - second, verdicts, verdicts != 0):.1%}")
            cells.append(" ".join(f"{weight:.2f}" for weight in metric.weights.values()))
        print(f"| {name} | {' | '.join([*cells, '', ''][:4])} |", flush=True)

    more = make_metric("chrf"), make_metric("vec"), make_metric("mlp", backend=args.backend)
    added = list(map(remembered, more))
    for voter in [*map(make_metric, DEFAULT), *added]:
        report(voter.key, voter)
    for label, voters in [("three voters", None), ("six voters", [*DEFAULT, *added])]:
        for classifier in CLASSIFIERS:
            vote = BleuMeteorRougeVote(classifier, voters).fit(train, validation=0)
            report(f"{label}, {classifier}", vote, is_vote=True)


if __name__ == "__main__":
    main()
