"""The challenge set: does an error lose to a harmless edit of like size?

    python benchmarks/challenge.py DATA [MOST_PAIRS_OF_A_KIND]

It is built by rule from the English references of DATA/test/da-*. The shipped models were trained
on other sentences, with the other rules of recipes/edits.py, and never on these synonyms.
"""

import re
import sys
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np

import vecmetric

_SYNONYMS = """
said/stated, says/states, told/informed, about/regarding, also/additionally, but/yet,
because/since, big/large, large/big, small/little, began/started, started/began, begin/start,
show/demonstrate, showed/demonstrated, help/assist, buy/purchase, bought/purchased, many/numerous,
often/frequently, almost/nearly, nearly/almost, perhaps/maybe, only/merely, currently/presently,
however/nevertheless, people/persons, children/kids, country/nation, countries/nations,
company/firm, companies/firms, area/region, job/post, car/automobile, film/movie, money/cash,
problem/difficulty, problems/difficulties, important/significant, difficult/hard, whole/entire,
entire/whole, main/principal, several/multiple, need/require, needs/requires, needed/required,
want/wish, wants/wishes, get/obtain, received/got, try/attempt, tried/attempted, happened/occurred,
remain/stay, remains/stays, must/has to, will/is going to, very/really, quickly/rapidly,
already/by now, now/at present, still/even now, after/following, before/prior to,
during/in the course of, although/though, until/till, while/whilst, among/amongst, around/round,
every/each, other/further, former/previous, later/afterwards, recently/lately, reported/announced,
found/discovered, used/utilised, think/believe, believe/think, according to/as stated by,
more than/over, such as/like, a lot of/lots of, city/town, home/house, part/portion, increase/rise,
possible/feasible, world/globe, team/squad, game/match, match/game, government/administration,
end/close, new/fresh, good/fine, just/simply, really/truly, too/overly, called/named,
allowed/permitted, chance/opportunity, aim/goal, result/outcome, results/outcomes,
decided/resolved, never/not ever, everyone/everybody, someone/somebody, finally/eventually,
mainly/chiefly, especially/particularly, clear/evident, huge/enormous, keep/retain, give/provide
"""
SYNONYMS = dict(pair.strip().split("/") for pair in _SYNONYMS.split(","))
NAMES = [
    "Peterson",
    "Lisbon",
    "Okafor",
    "Tanaka",
    "Brazil",
    "Helena",
    "Martinez",
    "Denmark",
    "Samuel",
    "Nairobi",
]
NAME = r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})*\b(?!['’-])"
SYNONYM = re.compile(rf"(?<= )({'|'.join(SYNONYMS)})(?=[ ,.])")


def harmless(text, count, random):
    """`text` with `count` words replaced by synonyms, or None if it has too few that have one."""
    found = list(SYNONYM.finditer(text))
    if len(found) < count:
        return None
    for match in sorted(random.sample(found, count), key=lambda match: -match.start()):
        text = text[: match.start()] + SYNONYMS[match[0]] + text[match.end() :]
    return text


# Each rule gives the text with its error, and how many words that touches.


def dropped_negation(text, random):
    pattern = r" (?:not|never)(?= (?!only))|(?<=is|as|re|es|do|id|ld|ve|ad)n['’]t\b"
    return re.sub(pattern, "", text, count=1), 1


def changed_number(text, random):
    return re.sub(r"(?<= )\d+\b", lambda found: str(int(found[0]) + 3), text, count=1), 1


def changed_name(text, random):
    return re.sub(r"(?<=[a-z] )[A-Z][a-z]{2,}\b", random.choice(NAMES), text, count=1), 1


def swapped_arguments(text, random):
    """Two names, or else two nouns with "the", that are not items of one list."""
    for phrase in (NAME, r"(?<= )the [a-z]{4,}(?= (?:of|to|in|is|was|has|had|will|for)\b|[,.])"):
        found = list(re.finditer(phrase, text))
        for a, b in pairwise(found):
            between = text[a.end() : b.start()]
            if (
                a[0] != b[0]
                and len(between.split()) > 1
                and not re.search(r"(,|and|or) $", between)
            ):
                return text[: a.start()] + b[0] + between + a[0] + text[b.end() :], 2
    return text, 2


def omission(text, random):
    """A phrase of a preposition and its noun."""
    pattern = r" (?:in|at|for|with|from|against|by|on) (?:the |a )?\w{4,}(?=[,.])"
    found = re.search(pattern, text)
    return (text.replace(found[0], "", 1), len(found[0].split())) if found else (text, 2)


def repetition(text, random):
    """The last two words, said again."""
    return re.sub(r"( \w+ \w{4,})\.$", r"\1\1.", text), 2


RULES = [dropped_negation, changed_number, changed_name, swapped_arguments, omission, repetition]


def build(judged):
    """For each kind, `(harmless, harmful, reference)` rows from some sets of English `Scores`.

    Whole-sentence errors stand against a translation that people rated well above average.
    """
    random = Random(0)
    references = sorted({reference for scores in judged for reference in scores.references})
    kinds = {}
    for rule in RULES:
        edits = [(reference, *rule(reference, random)) for reference in references]
        rows = [(harmless(r, size, random), bad, r) for r, bad, size in edits if bad != r]
        kinds[rule.__name__.replace("_", " ")] = [row for row in rows if row[0]]
    fair = [
        row
        for s in judged
        for *row, score in zip(s.hypotheses, s.sources, s.references, s.scores, strict=True)
        if score > 0.5 and row[0] != row[2]
    ]
    kinds["untranslated source"] = [tuple(row) for row in fair]
    kinds["unrelated text"] = [
        (good, random.choice([r for r in references if r != reference]), reference)
        for good, _, reference in fair
    ]
    return kinds


def accuracy(metric, rows):
    """The share of rows in which the harmless edit wins outright."""
    good, bad, references = zip(*rows, strict=True)
    return float(np.mean(metric.compare(good, bad, [references]) == 1))


def main(data, most=None):
    kinds = build([vecmetric.read_judgments(f) for f in sorted(data.glob("test/da-*-en.tsv"))])
    metrics = [vecmetric.CHRF(), vecmetric.VecMLPMetric(), vecmetric.VecMLPMetric("accurate")]
    print("| error | pairs | chrF | fast | accurate |\n|---|---|---|---|---|")
    for kind, whole in kinds.items():
        rows = Random(0).sample(whole, min(int(most or len(whole)), len(whole)))
        cells = " | ".join(f"{accuracy(metric, rows):.1%}" for metric in metrics)
        print(f"| {kind} | {len(rows)} | {cells} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
