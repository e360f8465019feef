import io
import json
import pickle
import subprocess
import sys
import warnings
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
import torch

import vecmetric
from tests.keys import KEYS
from vecmetric import Validator
from vecmetric.backends import Backend, get_backend
from vecmetric.metrics import make_metric
from vecmetric.parallel import torch_distributed


class Watched(Backend):
    """The fast backend, noting what it is asked."""

    def __init__(self, needs_source=False):
        self.inner, self.needs_source = get_backend("fast"), needs_source
        self.seen, self.holding, self.broken = [], False, False

    def _embed(self, texts, sources):
        self.seen += zip(texts, sources, strict=True) if sources else texts
        self.holding = True
        if self.broken:
            raise MemoryError
        return self.inner.embed(texts)

    def spans(self, text):
        return self.inner.spans(text)

    def signature(self):
        return {"model": "watched"}

    def release(self):
        self.holding = False


def feed(validator, hypotheses, size=5):
    order = np.random.default_rng(0).permutation(len(hypotheses))
    for start in range(0, len(order), size):
        ids = order[start : start + size]
        validator.update([hypotheses[i] for i in ids], ids)


@pytest.mark.parametrize("key", KEYS)
def test_whole_and_batched_validation_give_the_corpus_score(key, sample):
    references = [sample.references, [None, "", *sample.worse[2:]]]
    validator = Validator([key], references)
    scores = validator(sample.hypotheses)
    assert list(scores) == [key, "length_ratio"]
    assert {type(value) for value in scores.values()} == {float}
    expected = make_metric(key).corpus_score(sample.hypotheses, references).score
    assert scores[key] == pytest.approx(expected)
    feed(validator, sample.hypotheses)
    assert validator.compute() == scores


def test_metrics_that_share_a_name_stay_apart(sample):
    metrics = ["chrf", vecmetric.CHRF(word_order=2), "CHRF"]
    scores = Validator(metrics, [sample.references])(sample.hypotheses)
    assert scores["chrf"] == scores["chrf_3"] != scores["chrf_2"]


@pytest.mark.parametrize("key", KEYS)
def test_the_users_metric_is_left_alone(key, sample):
    metric = make_metric(key, references=[sample.worse[:3], sample.references[:3]])
    before = metric.corpus_score(sample.hypotheses[:3], None).score, str(metric.get_signature())
    validator = Validator([metric], [sample.references])
    scores = validator(sample.hypotheses)
    assert str(metric.get_signature()) == before[1]
    assert metric.corpus_score(sample.hypotheses[:3], None).score == before[0]
    metric.cache([sample.worse])
    assert validator(sample.hypotheses) == scores


def test_a_missing_cell_is_no_reference():
    validator = Validator("chrf", [["a cat", "a dog"], [float("nan"), "one dog"]])
    assert validator(["a cat", "one dog"]) == {"chrf": 100, "length_ratio": 1}


def test_later_changes_to_the_callers_lists_do_not_matter(sample):
    references = [list(sample.references)]
    validator = Validator("chrf", references)
    references[0].reverse()
    assert validator(sample.references)["chrf"] == 100


def test_references_are_prepared_once(sample):
    backend = Watched()
    validator = Validator([vecmetric.VecDistanceMetric(backend)], [sample.references])
    validator(sample.hypotheses)
    backend.seen.clear()
    validator(sample.worse)
    feed(validator, sample.worse)
    validator.compute()
    assert backend.seen == sample.worse * 2


def test_sources_follow_their_segments(sample):
    backend = Watched(needs_source=True)
    metric = vecmetric.VecDistanceMetric(backend)
    with pytest.raises(ValueError, match="sources="):
        Validator([metric], [sample.references])
    validator = Validator([metric], [sample.references], sample.sources)
    validator.update(sample.worse[7:], range(7, len(sample.worse)))
    with pytest.raises(ValueError, match="missing"):
        validator.compute()
    assert set(zip(sample.worse[7:], sample.sources[7:], strict=True)) <= set(backend.seen)


@pytest.mark.parametrize("inside_vote", [False, True])
def test_memory_is_given_back_even_after_a_failure(sample, inside_vote):
    backend = Watched()
    metric = vecmetric.VecDistanceMetric(backend)
    if inside_vote:
        judgments = vecmetric.read_judgments(sample.folder / "rankings.tsv")
        metric = vecmetric.BleuMeteorRougeVote(metrics=[metric, vecmetric.CHRF()]).fit(judgments)
    validator = Validator([metric], [sample.references])
    validator(sample.hypotheses)
    assert backend.seen and not backend.holding
    backend.broken = True
    with pytest.raises(MemoryError):
        validator(sample.worse)
    assert not backend.holding


@pytest.mark.parametrize(
    ("rank", "current", "expected"), [(2, 0, 2), (2, 3, 3), (0, 0, None), (4, 0, None)]
)
def test_a_rank_uses_its_own_gpu(monkeypatch, rank, current, expected):
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 4,
        current_device=lambda: current,
        device=nullcontext,
    )
    monkeypatch.setitem(sys.modules, "torch.cuda", cuda)
    monkeypatch.setenv("LOCAL_RANK", str(rank))
    with torch_distributed.own_gpu() as device:
        assert device == expected


def test_torch_is_not_imported():
    program = """
import sys, vecmetric
validator = vecmetric.Validator(["bleu", "vec"], [["a small house"]])
validator.update(["a little house"], [0])
validator.compute()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_missing_segments_are_reported_and_can_still_be_added(sample):
    validator = Validator(["bleu"], [sample.references[:5]])
    with pytest.raises(ValueError, match="5 of 5 segments are missing"):
        validator.compute()
    validator.update(sample.hypotheses[:3], torch.arange(3))
    with pytest.raises(ValueError, match=r"2 of 5 segments are missing \(ids 3, 4\)"):
        validator.compute()
    validator.update(sample.hypotheses[2:5], list(torch.arange(2, 5)))
    assert validator.compute() == validator(sample.hypotheses[:5])


def test_rounds_do_not_leak_into_each_other(sample):
    validator = Validator(["chrf"], [sample.references])
    feed(validator, sample.worse)
    first = validator.compute()
    feed(validator, sample.hypotheses)
    second = validator.compute()
    assert second["chrf"] > first["chrf"]
    assert validator.compute() == second and validator.is_best()

    validator.update(sample.worse[:2], [0, 1])
    with pytest.warns(UserWarning, match="reset"):
        validator.update(sample.hypotheses[:2], [0, 1])
    validator.reset()
    feed(validator, sample.hypotheses)
    assert validator.compute() == second


@pytest.mark.parametrize(
    ("hypotheses", "ids", "error", "message"),
    [
        (["a", "b"], [0], ValueError, "2 hypotheses but 1 ids"),
        (["a", "b"], [0, 2], ValueError, "id 2 is out of range"),
        (["a", "b"], [0, -1], ValueError, "id -1 is out of range"),
        (["a", "b"], [0.0, 1.0], TypeError, "integers"),
        (["a", "b"], [False, True], TypeError, "integers"),
        (["a", None], [0, 1], TypeError, "None"),
        ("ab", [0, 1], TypeError, "list of strings"),
    ],
)
def test_a_bad_batch_is_refused_whole(hypotheses, ids, error, message):
    validator = Validator(["chrf"], [["a", "b"]])
    with pytest.raises(error, match=message):
        validator.update(hypotheses, ids)
    with pytest.raises(ValueError, match="2 of 2"):
        validator.compute()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Validator([], [["a"]]), ValueError, "empty"),
        (lambda: Validator(["blue"], [["a"]]), ValueError, "choose from"),
        (lambda: Validator([sacrebleu.BLEU()], [["a"]]), TypeError, r"vecmetric\.BLEU"),
        (lambda: Validator([vecmetric.BLEU], [["a"]]), TypeError, r"vecmetric\.BLEU\(\)"),
        (lambda: Validator(["bleu"], ["a", "b"]), TypeError, "flat list"),
        (lambda: Validator(["bleu"], [["a"]], ["x", "y"]), ValueError, r"sources .* \(2,\)"),
        (lambda: Validator(["bleu"], [["a"], ["b"]])(["a", "b"]), ValueError, "transpose"),
        (lambda: Validator(["bleu"], [["a"]]).is_best(), RuntimeError, "nothing has been"),
        (lambda: Validator(["bleu"], [["a"]]).is_best("ter"), ValueError, "choose from"),
        (lambda: Validator(["bleu"], [["a"]]).load_state_dict({}), ValueError, "state_dict"),
    ],
)
def test_misuse_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("reference", "cut"),
    [
        ("word " * 60, "word " * 20),
        ("слово " * 60, "слово " * 20),
        ("我今天很高兴" * 10, ("我今天很高兴" * 10)[:20]),
        ("ありがとう" * 12, "ありがとう" * 4),
        ("ภาษาไทย" * 9, "ภาษาไทย" * 3),
    ],
)
def test_cut_off_generation_is_reported(reference, cut):
    validator = Validator(["chrf"], [[reference] * 2])
    with pytest.warns(UserWarning, match=r"length ratio is 0\.33") as caught:
        assert validator([cut] * 2)["length_ratio"] == pytest.approx(1 / 3)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert validator([reference] * 2)["length_ratio"] == 1


def test_length_is_measured_against_the_nearest_real_reference():
    validator = Validator(["chrf"], [["a b c d", None, "a b"], ["a b", "a b c", ""]])
    assert validator(["a b c d", "a b c", "a"])["length_ratio"] == 8 / 9
    assert Validator(["chrf"], [[""]])([""])["length_ratio"] == 0


@pytest.mark.parametrize("key", ["chrf", "ter"])
def test_significance_is_against_the_best_so_far(key, sample):
    validator = Validator([key], [sample.references])
    slightly_better = [sample.references[0], *sample.worse[1:]]

    def verdict(hypotheses):
        validator(hypotheses)
        return validator.is_best(), validator.significantly_better()

    assert verdict(sample.worse) == (True, True) and validator.p_value() is None
    assert verdict(sample.worse) == (False, False) and validator.p_value() == 1
    assert verdict(slightly_better) == (True, False)
    assert verdict(sample.references) == (True, True)
    test = vecmetric.paired_test(
        make_metric(key), slightly_better, sample.references, [sample.references]
    )
    assert validator.p_value(key) == test.p_value
    assert verdict(sample.worse) == (False, False) and validator.p_value() < 0.05
    assert verdict(sample.hypotheses) == (False, False)


def through_torch(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


@pytest.mark.parametrize("carry", [through_torch, lambda state: json.loads(json.dumps(state))])
def test_a_resumed_run_remembers_its_best_and_its_batches(carry, sample):
    first, second = (Validator(["vec", "bleu"], [sample.references]) for _ in range(2))
    first(sample.hypotheses)
    first(sample.worse)
    first.update(list(np.array(sample.references[:4])), np.arange(4))
    second.load_state_dict(carry(first.state_dict()))
    assert not second.is_best() and second.p_value("bleu") == first.p_value("bleu")
    for validator in (first, second):
        validator.update(sample.hypotheses[4:], range(4, len(sample.references)))
    assert second.compute() == first.compute()
    assert second.is_best() and second.p_value() == first.p_value()


def test_a_state_from_another_setup_is_refused(sample):
    state = Validator(["bleu"], [sample.references]).state_dict()
    with pytest.raises(ValueError, match="other references"):
        Validator(["bleu"], [sample.worse]).load_state_dict(state)
    with pytest.raises(ValueError, match=r"other metrics.*case:lc"):
        Validator([vecmetric.BLEU(lowercase=True)], [sample.references]).load_state_dict(state)


def test_a_validator_pickles(sample):
    validator = Validator(["vec", "bleu"], [sample.references])
    scores = validator(sample.hypotheses)
    copy = pickle.loads(pickle.dumps(validator))
    assert copy(sample.hypotheses) == scores and not copy.is_best()
