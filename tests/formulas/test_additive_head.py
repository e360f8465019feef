"""The costs of `fast` only add."""

from random import Random

import numpy as np
import pytest

from vecmetric import VecMLPMetric

TRAIN = "The train to Hamburg is not leaving from platform 7 today."


@pytest.fixture(scope="module")
def metric():
    return VecMLPMetric()


def test_a_change_of_case_never_hides_another_error(metric, sample):
    random, first, second, references = Random(0), [], [], []
    for reference in sample.references * 5:
        words = reference.split()
        i, j = random.sample(range(len(words)), 2)
        words[i] = "giraffe"
        first.append(" ".join(words))
        words[j] = words[j].upper()
        second.append(" ".join(words))
        references.append(reference)
    before, after = (metric.segment_scores(texts, [references]) for texts in (first, second))
    assert np.all(after <= before) and np.mean(after < before) > 0.8


def test_tricks_lose_to_a_paraphrase(metric):
    paraphrase = "The Hamburg train is not departing from platform 7 today."
    tricks = [
        TRAIN.replace("7", "9"),
        TRAIN.replace("not ", ""),
        f"{TRAIN} {TRAIN}",
        "platform The 7 to is Hamburg today. from train leaving not",
        "Der Zug nach Hamburg fährt heute nicht von Gleis 7 ab.",
    ]
    good, *bad = metric.pairwise_scores([paraphrase, *tricks], [TRAIN])[:, 0]
    assert good > max(bad) and bad[-1] < 10
