import json
import warnings
from copy import copy

import numpy as np
import pytest
import torch

from vecmetric import (
    BleuMeteorRougeVote,
    VecDistanceMetric,
    VecMLPMetric,
    load,
    read_judgments,
)
from vecmetric.backends import get_backend
from vecmetric.formulas.arrays import sigmoid
from vecmetric.formulas.heads import HEADS
from vecmetric.io import store
from vecmetric.io.judgments import Rankings, Scores
from vecmetric.train import Examples, Options
from vecmetric.train.loop import descend

QUICK = {"validation": 0, "progress": False}
MODELS = {
    **{head: lambda head=head: VecMLPMetric(head=head) for head in ("align", *HEADS)},
    "classes": lambda: VecMLPMetric(head="pair", classes=3),
    "mapped": lambda: VecDistanceMetric(pooling="mean", mapped=True),
    "mapped-align": lambda: VecDistanceMetric(mapped=True),
    "mapped-canberra": lambda: VecDistanceMetric(distance="canberra", mapped=True),
}


@pytest.fixture(scope="module")
def scores(sample):
    return read_judgments(sample.folder / "scores.tsv")


def scored(metric, sample):
    return metric.segment_scores(sample.hypotheses + sample.worse, [sample.references * 2])


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns_what_it_is_shown_and_is_saved_whole(model, ranked, sample, tmp_path):
    """The judgments prefer the worse system, so that only learning can agree with them."""
    good, bad, references = sample.hypotheses, sample.worse, sample.references
    judged = Scores(good + bad, references * 2, np.repeat([0.0, 1.0], 12))
    if ranked:
        judged = Rankings(good, bad, references, -np.ones(12, int))
    rate = 2e-2 if model.startswith("mapped") else 3e-3
    metric = MODELS[model]().fit(judged, epochs=60, learning_rate=rate, restart=True, **QUICK)
    assert (metric.compare(good, bad, [references]) == -1).mean() > 0.7
    metric.save(tmp_path)
    loaded = load(tmp_path)
    assert scored(loaded, sample).tolist() == scored(metric, sample).tolist()
    assert str(loaded.get_signature()) == str(metric.get_signature())


@pytest.mark.parametrize(
    "options",
    [
        {"seed": 1},
        {"hidden": 7},
        {"normalize": "scale"},
        {"normalize": "whiten"},
        {"schedule": "step"},
        {"schedule": "linear"},
        {"activation": "tanh"},
        {"activation": "selu"},
        {"weight_decay": 1.0},
        {"initialization": "xavier"},
        {"noise": 0.5},
        {"features": "autoencoder"},
        {"features": "vae", "code_size": 8},
    ],
    ids=str,
)
def test_each_option_acts_reproducibly_and_is_saved(options, scores, sample, tmp_path):
    def trained(**more):
        return VecMLPMetric(head="concat").fit(scores, epochs=7, **QUICK, **more)

    trained(**options).save(tmp_path)
    result = scored(load(tmp_path), sample).tolist()
    assert result == scored(trained(**options), sample).tolist()
    assert result != scored(trained(), sample).tolist()


@pytest.mark.parametrize("schedule", ["constant", "plateau"])
def test_early_stopping_keeps_the_best_epoch(schedule):
    x, seen = torch.zeros(1, requires_grad=True), []

    def loss(_, training):
        if not training:
            seen.append(x.item())
        return ((x - (10 if training else 0.3)) ** 2).sum()

    options = Options(learning_rate=0.1, patience=2, schedule=schedule, progress=False)
    descend({"x": x}, loss, [0], [0], options, np.random.default_rng(0))
    assert x.item() == pytest.approx(0.3, abs=0.01)
    assert seen == pytest.approx(
        [0.1, 0.2, 0.3, 0.4, 0.5 if schedule == "constant" else 0.45], 0.02
    )


def test_validation_is_split_by_reference_and_text_is_embedded_once(scores, monkeypatch):
    metric = VecMLPMetric(head="add")
    examples = Examples(scores, metric)
    parts = examples.split(np.ones(len(examples.texts), bool), 0.25, np.random.default_rng(0))
    training, held = ({scores.references[i] for i in np.concatenate(part)} for part in parts)
    assert (len(training), len(held), training & held) == (9, 3, set())

    embedded, embed = [], metric.backend.embed
    monkeypatch.setattr(metric.backend, "embed", lambda t, s: embedded.extend(t) or embed(t, s))
    metric.fit(scores, progress=False)
    assert sorted(embedded) == sorted({*scores.hypotheses, *scores.references})


def test_adapters_train_and_stay_private(scores, sample, tmp_path):
    backend = get_backend("accurate")
    neighbour, shipped = VecDistanceMetric(backend), VecMLPMetric(backend)
    before = scored(neighbour, sample).tolist(), scored(shipped, sample).tolist()
    metric = VecMLPMetric(backend).fit(scores, epochs=1, **QUICK)
    metric.save(tmp_path)
    changed = {
        name for name, a in metric.state()[1].items() if (a != shipped.state()[1][name]).any()
    }
    assert {
        "adapter.8.shrink.up",
        "reference.hypothesis.cost.weight",
        "both.cost.weight",
    } <= changed
    assert scored(load(tmp_path), sample).tolist() == scored(metric, sample).tolist() != before[1]
    assert (scored(neighbour, sample).tolist(), scored(shipped, sample).tolist()) == before


def test_frozen_adapters_stay_as_they_are(scores):
    metric = VecMLPMetric("accurate")
    before = metric.state()[1]
    after = metric.fit(scores, epochs=1, freeze_adapters=True, **QUICK).state()[1]
    changed = {name.partition(".")[0] for name in before if (after[name] != before[name]).any()}
    assert "reference" in changed
    assert "adapter" not in changed


def test_fitting_goes_on_from_the_shipped_weights(scores, sample):
    shipped = scored(VecMLPMetric(), sample)
    metric = VecMLPMetric(references=[sample.references * 2])
    metric.corpus_score(sample.worse * 2, None)
    metric.fit(scores, epochs=1, learning_rate=1e-4, **QUICK)
    cached = metric.segment_scores(sample.hypotheses + sample.worse, None)
    assert cached == pytest.approx(scored(metric, sample), abs=1e-4)
    assert 0 < abs(cached - shipped).max() < 5
    assert metric.name != VecMLPMetric().name
    with pytest.raises(ValueError, match="restart"):
        metric.fit(scores, hidden=8)


def test_certain_rankings_must_be_learned_in_points_of_score(sample):
    """Other rankings can also be fitted by stretching their set's own scale."""
    judged = Rankings(sample.hypotheses, sample.worse, sample.references, np.ones(12, int))
    options = {"epochs": 60, "learning_rate": 1e-2, "restart": True, **QUICK}
    gaps = []
    for certain in (None, [0]):
        metric = VecMLPMetric().fit(judged, certain=certain, **options)
        gaps.append(np.subtract(*scored(metric, sample).reshape(2, -1)).min())
    assert gaps[1] > gaps[0] + 5


@pytest.mark.parametrize("model", ["concat", "mapped"])
def test_an_untrained_metric_raises(model, tmp_path):
    with pytest.raises(RuntimeError, match="fit"):
        MODELS[model]().sentence_score("a", ["a"])
    with pytest.raises(RuntimeError, match="fit"):
        MODELS[model]().save(tmp_path)


@pytest.mark.parametrize(
    "judged, options, message",
    [
        (Scores(["a", "b"], ["c", "d"], np.ones(2)), {}, "scores of a set are equal"),
        (Scores(["", " "], ["c", "d"], np.arange(2.0)), {}, "blank"),
        (None, {"epochs": 0}, "epochs"),
        (None, {"schedule": "cosine"}, "cosine"),
        (None, {"adapter_rank": 4}, "does not apply"),
        (None, {"weights": [1, 2]}, "2 weights for 1"),
        (None, {"certain": [0]}, "list of sets of rankings"),
        *(
            (Rankings(["a"], ["b"], ["c"], np.ones(1, int)), {"certain": bad}, r"from \[0\]")
            for bad in (0, [1], [False], "0")
        ),
    ],
)
def test_bad_training_input_is_named(judged, options, message, scores):
    with pytest.raises(ValueError, match=message):
        VecMLPMetric(head="add").fit(judged or scores, **options)


def test_a_failed_save_leaves_the_earlier_model(tmp_path, monkeypatch):
    store.write(tmp_path, {"n": 1}, {"w": np.ones(2)})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            type(tmp_path), "write_text", lambda *_, **__: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        store.write(tmp_path, {"n": 2}, {"w": np.zeros(2)})
    config, arrays = store.read(tmp_path)
    assert (config, arrays["w"].tolist()) == ({"n": 1}, [1, 1])
    store.write(tmp_path, {"n": 3}, {"w": np.zeros(3)})
    assert len(list(tmp_path.glob("*.safetensors"))) == 1


def test_saving_never_overwrites_another_kind_of_model(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ValueError, match="something else"):
        VecMLPMetric().save(tmp_path)


def test_weights_that_are_not_the_align_heads_are_refused():
    config, arrays = VecMLPMetric().state()
    with pytest.raises(ValueError, match="lack the align head's 'centre'"):
        VecMLPMetric.restore(config, {k: v for k, v in arrays.items() if k != "centre"})


def test_shipped_weights_are_small():
    assert sum(file.stat().st_size for file in store.SHIPPED.rglob("*.*")) < 10_000_000


@pytest.mark.parametrize("size", [1e-6, 1e8])
def test_the_align_head_learns_the_same_from_vectors_of_any_size(size, tmp_path):
    hypotheses = ["dog", "cat", "car", "dog cat", "car car", "cat cat"]
    judged = Scores(hypotheses, ["dog"] * 3 + ["cat dog"] * 3, np.array([3, 2, 0, 3, 0, 2.0]))

    def trained(x):
        file = tmp_path / f"{x}.txt"
        file.write_text(f"dog {x} 0 0\ncat {x} {x / 3} 0\ncar {-x} {x} {x}\n")
        metric = VecMLPMetric(f"w2v:{file}").fit(judged, epochs=1, **QUICK)
        return metric.segment_scores(hypotheses, [judged.references])

    assert trained(size) == pytest.approx(trained(1.0), abs=0.2)


def test_a_misspelt_option_is_named_beside_the_real_ones(scores):
    with pytest.raises(TypeError, match="no option 'epoch': choose from epochs,"):
        VecMLPMetric().fit(scores, epoch=1)


def test_a_layer_that_the_align_head_would_ignore_is_refused():
    with pytest.raises(ValueError, match="layer=6 would have no effect"):
        VecMLPMetric("accurate,layer=6")
    assert VecMLPMetric("accurate,layer=6", "concat").backend.layers == [6]


def test_confident_outputs_keep_their_order_as_scores():
    outputs = np.float32([-60, -30, -20, 0, 20, 25, 30])
    assert (np.diff(100 * sigmoid(outputs)) > 0).all()
    assert sigmoid(outputs) == pytest.approx(sigmoid(torch.tensor(outputs)).numpy(), rel=1e-5)


def test_an_empty_set_keeps_its_number(sample):
    ranked = Rankings(sample.hypotheses, sample.worse, sample.references, np.ones(12, int))
    examples = Examples([ranked.take(slice(0)), ranked, ranked], VecMLPMetric(), certain=[1])
    assert examples.noisy[examples.origin].tolist() == [False] * 12 + [True] * 12
    assert examples.row_weights([9, 1, 3]) == pytest.approx([0.5] * 12 + [1.5] * 12)


def test_scores_of_one_source_train_their_order(sample):
    """Scores fall steeply with length, which hides a slight preference for the worse system."""
    references = sample.references * 2
    levels = np.array([-float(len(text)) for text in references])
    judged = Scores(sample.hypotheses + sample.worse, references, levels + np.repeat([0, 0.01], 12))
    metric = VecMLPMetric().fit(judged, epochs=60, learning_rate=3e-3, restart=True, **QUICK)
    assert (metric.compare(sample.worse, sample.hypotheses, [sample.references]) == 1).mean() > 0.7


@pytest.mark.parametrize("accuracies, kept", [([0.6, 0.5, 0.5], 0.0), ([0.6, 0.6, 0.5], 0.1)])
def test_an_epoch_with_a_lower_loss_must_also_match_the_start(accuracies, kept):
    x, rng = torch.zeros(1, requires_grad=True), np.random.default_rng(0)
    options = Options(epochs=2, learning_rate=0.1, progress=False)
    arguments = {"x": x}, lambda *_: ((x - 10) ** 2).sum(), [0], [0], options, rng
    assert descend(*arguments, accuracy=iter(accuracies).__next__) == bool(kept)
    assert x.item() == pytest.approx(kept)


@pytest.mark.parametrize("kind", ["mlp", "mapped", "vote"])
def test_training_that_harms_the_held_out_part_is_undone(kind, sample):
    """Either reference is held out, and the other one teaches the opposite of its labels."""
    metric = {"mlp": VecMLPMetric, "vote": BleuMeteorRougeVote}.get(kind, MODELS["mapped-align"])()
    good = ["the old dog sat on the mat"] * 2
    bad, references = ["the red car sat on a hill"] * 2, [good[0] + " today", good[0] + " by me"]
    options = {} if kind == "vote" else {"learning_rate": 0.03, "progress": False}
    if kind == "mapped":
        ranked = Rankings(sample.hypotheses, sample.worse, sample.references, np.ones(12, int))
        metric.fit(ranked, epochs=1, **QUICK)
    before, unchanged = scored(metric, sample).tolist(), []
    for labels in ([1, -1], [-1, 1]):  # In one of the two, the start is right on what is held out.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            trained = copy(metric).fit(Rankings(good, bad, references, np.array(labels)), **options)
        if any("left as it was" in str(warning.message) for warning in caught):
            unchanged.append(scored(trained, sample).tolist())
    assert before in unchanged


def test_a_covariance_that_orders_worse_is_not_kept(sample):
    first, second = sample.hypotheses[1:], sample.hypotheses[:-1]
    references = sample.references[-1:] * 11
    metric = VecDistanceMetric(pooling="mean", distance="mahalanobis")
    labels = metric.compare(first, second, [references])
    judged = Rankings(first, second, references, labels)
    assert (copy(metric).fit(judged, **QUICK).compare(first, second, [references]) != labels).any()
    with pytest.warns(UserWarning, match="left as it was"):
        metric.fit(judged)
    assert (metric.compare(first, second, [references]) == labels).all()
