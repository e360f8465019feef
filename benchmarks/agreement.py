"""Agreement with WMT17's direct assessments in DATA/test, with 95% intervals.

python benchmarks/agreement.py DATA
"""

import sys
from pathlib import Path

from timing import print_table

import vecmetric

METRICS = {
    "sentBLEU": vecmetric.SentenceBLEU,
    "vote": vecmetric.BleuMeteorRougeVote,
    "vec": vecmetric.VecDistanceMetric,
    "mlp": vecmetric.VecMLPMetric,
    "mlp, accurate": lambda **options: vecmetric.VecMLPMetric("accurate", **options),
}
# A label, the statistic, and the files that it is averaged over.
GROUPS = [
    ("WMT17 into English, Pearson", "pearson", "da-wmt17.*-en.tsv"),
    ("WMT17 out of English, Pearson", "pearson", "da-wmt17.en-*.tsv"),
]


def build(language_pair):
    return [make(trg_lang=language_pair[-2:]) for make in METRICS.values()]


def rows(data):
    """A star marks p < .05 against chrF, the baseline, whose cells come last."""
    for label, statistic, pattern in GROUPS:
        files = sorted(data.glob(f"test/{pattern}"))
        found = vecmetric.correlate(build, files, baselines=["chrf"]).rows
        for pair in dict.fromkeys(row.language_pair for row in found):
            cells = [row.statistics[statistic] for row in found if row.language_pair == pair]
            yield [f"{label}: {pair or 'mean'}", *cells]


if __name__ == "__main__":
    print_table(["", *METRICS, "chrF"], rows(Path(sys.argv[1])))
