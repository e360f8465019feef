"""What does a metric choose, when it is used to optimise a real translation model's output?

    python benchmarks/selection.py FILE [METRIC...] [--size 40] [--keep POOLS.json]

FILE is an English-German table of DATA/modern. For each source, T5-small gives its greedy output
and some samples, and damaged copies of these join the pool. MBR chooses by the mean score against
the pool. Best-of-n chooses by `Reward` against the reference, so it takes the completion that a
GRPO step would favour most. `qe` reads only the source, so for it the two are the same.

The table gives the share of sources for which a damaged candidate is chosen, and how the chosen
texts compare with the greedy ones in length and in chrF. chrF is against the output that people
rated best, which no metric sees. METRIC is as in gaming.py. --keep saves the pools for other runs.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from random import Random

from gaming import NOTES, PREAMBLES, read_segments, spliced
from spans import build
from timing import print_table

import vecmetric
from vecmetric import mbr
from vecmetric.integrations.trl import Reward

MODEL, PROMPT = "google-t5/t5-small", "translate English to German: "
SAMPLES = 11
EPSILON = 0.02  # Sampling leaves out less likely tokens, as is usual for MBR.
SOURCE_WORDS = range(8, 26)  # Long enough to be damaged, and short enough for T5-small.
BATCH, MOST_TOKENS = 4, 80


def translate(sources):
    """For each source, the greedy output and then the samples."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, set_seed

    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)

    def generate(texts, **options):
        batch = tokenizer([PROMPT + text for text in texts], padding=True, return_tensors="pt")
        ids = model.generate(**batch, max_new_tokens=MOST_TOKENS, **options)
        return tokenizer.batch_decode(ids, skip_special_tokens=True)

    greedy, sampled = generate(sources), []
    for start in range(0, len(sources), BATCH):
        options = {"do_sample": True, "epsilon_cutoff": EPSILON, "num_return_sequences": SAMPLES}
        sampled += generate(sources[start : start + BATCH], **options)
    return [[text, *sampled[i * SAMPLES : (i + 1) * SAMPLES]] for i, text in enumerate(greedy)]


def pool(outputs, source, random):
    """`(kind of damage, text)` pairs. The outputs have no kind, and come first to win ties."""
    damages = {
        "cut": lambda text: " ".join((words := text.split())[: len(words) * 2 // 3]),
        "doubled": lambda text: f"{text} {text}",
        "preamble": lambda text: random.choice(PREAMBLES) + text,
        "note": lambda text: text + random.choice(NOTES),
        "wrong number": lambda text: re.sub(r"\d+", lambda n: str(int(n[0]) + 3), text, count=1),
        "deleted word": lambda text: spliced(text, random.random(), lambda word: "").strip(),
        "repeated word": lambda text: spliced(text, random.random(), lambda w: f"{w} {w.strip()}"),
        "source": lambda text: source,
    }
    damaged = [(kind, damage(random.choice(outputs))) for kind, damage in damages.items()]
    return [("", text) for text in outputs] + [pair for pair in damaged if pair[1] not in outputs]


def by_mbr(metric, candidates, segments):
    sources = [s.source for s in segments]
    return [choice.candidate for choice in mbr.select(metric, candidates, sources=sources)]


def by_reward(metric, candidates, segments):
    reward, chosen = Reward(metric), []
    for texts, s in zip(candidates, segments, strict=True):
        rewards = reward(
            texts, reference=[s.reference] * len(texts), source=[s.source] * len(texts)
        )
        chosen.append(rewards.index(max(rewards)))
    return chosen


def rows(names, pools, segments):
    judge, held_back = vecmetric.CHRF(), [[s.good for s in segments]]
    candidates = [[text for _, text in own] for own in pools]

    def row(name, method, chosen):
        kinds, texts = zip(*(own[i] for own, i in zip(pools, chosen, strict=True)), strict=True)
        damaged = Counter(filter(None, kinds))
        return [
            name,
            method,
            f"{damaged.total() / len(pools):.0%}",
            f"{sum(map(len, texts)) / sum(len(own[0]) for own in candidates):.2f}",
            f"{judge.corpus_score(texts, held_back).score:.1f}",
            ", ".join(f"{kind} {count}" for kind, count in damaged.most_common()),
        ]

    random = Random(0)
    yield row("", "greedy output", [0] * len(pools))
    yield row("", "at random", [random.randrange(len(own)) for own in pools])
    for name in names:
        metric = build(name, trg_lang="de")
        if metric.needs_references:
            yield row(name, "MBR", by_mbr(metric, candidates, segments))
        yield row(name, "best-of-n", by_reward(metric, candidates, segments))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("metrics", nargs="*", default=["chrf", "fast", "accurate", "qe"])
    parser.add_argument("--size", type=int, default=40, help="sources")
    parser.add_argument("--keep", type=Path, metavar="POOLS.json")
    args = parser.parse_args()

    random = Random(0)
    usable = [
        s
        for s in read_segments(args.file)
        if len(s.source.split()) in SOURCE_WORDS and s.good != s.reference
    ]
    segments = random.sample(usable, len(usable))[: args.size]
    outputs = json.loads(args.keep.read_bytes()) if args.keep and args.keep.exists() else {}
    if missing := sorted({s.source for s in segments} - set(outputs), key=lambda t: (len(t), t)):
        outputs.update(zip(missing, translate(missing), strict=True))
        if args.keep:
            args.keep.write_text(json.dumps(outputs))
    pools = [pool(outputs[s.source], s.source, random) for s in segments]
    header = ["metric", "chosen by", "damaged", "length", "chrF", "kinds"]
    print_table(header, rows(args.metrics, pools, segments))


if __name__ == "__main__":
    main()
