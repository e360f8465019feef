"""Keep the lines of a noisy parallel corpus that are translations of each other.

    python examples/filter_corpus.py de < noisy.tsv > clean.tsv

Each line is a source, a tab, and a target in the language that you name. Lines are read in blocks,
so a corpus of any size fits in memory.
"""

import sys
from itertools import islice

from vecmetric import VecQEMetric

THRESHOLD = 35.0
"""`benchmarks/filtering.py` measures how much clean text, and how much noise, a threshold keeps."""
BLOCK_LINES = 1000


def main(language):
    metric = VecQEMetric(trg_lang=language)
    read = kept = 0
    while lines := list(islice(sys.stdin.buffer, BLOCK_LINES)):
        pairs = [line.decode("utf-8").split("\t") for line in lines]
        for number, pair in enumerate(pairs, read + 1):
            if len(pair) != 2 and lines[number - read - 1].strip():
                sys.exit(f"line {number} should be a source, a tab and a target")
        sources, targets = [pair[0] for pair in pairs], [pair[-1] for pair in pairs]
        scores = metric.segment_scores(targets, sources=sources)
        clean = [line for line, score in zip(lines, scores, strict=True) if score >= THRESHOLD]
        sys.stdout.buffer.writelines(clean)
        read, kept = read + len(lines), kept + len(clean)
    print(f"kept {kept} of {read} lines", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
