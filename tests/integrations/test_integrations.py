"""The adapters inside the real frameworks, with tiny models."""

import copy
import pickle
import subprocess
import sys

import lightning
import numpy as np
import pytest
import torch
import torchmetrics
import transformers
from datasets import Dataset

import vecmetric
from tests.programs.tiny_t5 import seq2seq_trainer, translate, word_tokenizer
from vecmetric import Validator
from vecmetric.integrations.huggingface import ComputeMetrics
from vecmetric.integrations.lightning import TranslationScore
from vecmetric.integrations.trl import Reward

pytestmark = pytest.mark.filterwarnings("ignore:the length ratio")


@pytest.fixture(scope="module")
def tokenizer(sample):
    return word_tokenizer(sample)


def padded(tokenizer, texts, **options):
    ids = tokenizer(texts, padding=True, return_tensors="np", **options)["input_ids"]
    return np.where(ids == tokenizer.pad_token_id, -100, ids)


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_minus_100_is_decoded_and_the_arrays_are_untouched(tokenizer, sample, convert):
    originals = padded(tokenizer, sample.hypotheses), padded(tokenizer, sample.references)
    arrays = [convert(ids) for ids in originals]
    scores = ComputeMetrics(["bleu", "vec"], tokenizer)(transformers.EvalPrediction(*arrays))
    assert scores == Validator(["bleu", "vec"], [sample.references])(sample.hypotheses)
    for array, original in zip(arrays, originals, strict=True):
        assert -100 in original and array.tolist() == original.tolist()


def test_given_references_are_found_by_their_truncated_and_shuffled_labels(tokenizer, sample):
    references = [[sample.references[0], sample.hypotheses[0]], *sample.references[1:]]
    compute_metrics = ComputeMetrics("bleu", tokenizer, references)
    order = np.random.default_rng(0).permutation(len(references))
    predictions = padded(tokenizer, sample.hypotheses)[order]
    labels = padded(tokenizer, sample.references, truncation=True, max_length=6)[order]
    streams = [sample.references, sample.hypotheses[:1] + [None] * (len(references) - 1)]
    expected = Validator("bleu", streams)(sample.hypotheses)
    assert compute_metrics(transformers.EvalPrediction(predictions, labels)) == expected

    for other_set in (padded(tokenizer, sample.sources), labels[:5]):
        with pytest.raises(ValueError, match="not the 12 references given"):
            compute_metrics(transformers.EvalPrediction(other_set, other_set))


@pytest.mark.parametrize(
    ("key", "pick", "options"),
    [
        ("vec", max, {}),
        ("ter", min, {"batch_eval_metrics": True, "train_sampling_strategy": "group_by_length"}),
    ],
)
def test_seq2seq_trainer_keeps_the_best_checkpoint(tokenizer, sample, tmp_path, key, pick, options):
    compute_metrics = ComputeMetrics([key, "bleu"], tokenizer, sample.references)
    schedule = {"max_steps": 45, "eval_strategy": "steps", "eval_steps": 15, "save_steps": 15}
    options = options | schedule | compute_metrics.best_checkpoint
    trainer = seq2seq_trainer(tokenizer, sample, compute_metrics, tmp_path, **options)
    trainer.train()
    curve = [log[f"eval_{key}"] for log in trainer.state.log_history if "eval_bleu" in log]
    assert len(curve) == 3 and len(set(curve)) > 1

    translations = translate(trainer, sample.sources)
    assert Validator(key, [sample.references])(translations)[key] == pytest.approx(pick(curve))


def test_batched_mode_gives_the_unbatched_scores(tokenizer, sample, tmp_path):
    compute_metrics = ComputeMetrics(["chrf", "vec"], tokenizer)
    trainer = seq2seq_trainer(tokenizer, sample, compute_metrics, tmp_path, max_steps=20)
    trainer.train()
    results = []
    for trainer.args.batch_eval_metrics in (False, True, True):
        metrics = trainer.evaluate()
        results.append([metrics[f"eval_{name}"] for name in ("chrf", "vec", "length_ratio")])
    assert results[0] == results[1] == results[2] and min(results[0]) > 0


def test_batches_that_are_not_concatenated(tokenizer, sample, tmp_path):
    trainer = seq2seq_trainer(tokenizer, sample, ComputeMetrics("chrf", tokenizer), tmp_path)
    trainer.args.max_steps = 10
    trainer.train()
    whole = trainer.evaluate()["eval_chrf"]
    trainer.args.eval_do_concat_batches = False
    assert trainer.evaluate()["eval_chrf"] == whole > 0


@pytest.mark.parametrize("evidence", ["inputs", "masked labels", "both"])
def test_prompts_are_cut_from_a_decoders_output(tokenizer, sample, evidence):
    prompts = padded(tokenizer, sample.sources, padding_side="left").clip(0)
    answers = padded(tokenizer, sample.references)
    outputs, masked = np.hstack([prompts, answers]), np.hstack([prompts * 0 - 100, answers])
    labels, given = {
        "inputs": (answers, prompts),
        "masked labels": (masked, None),
        "both": (masked, outputs),
    }[evidence]
    scores = ComputeMetrics("bleu", tokenizer)(transformers.EvalPrediction(outputs, labels, given))
    assert scores == pytest.approx({"bleu": 100, "length_ratio": 1})


def test_left_padding_of_labels_is_no_prompt(tokenizer, sample):
    labels = padded(tokenizer, sample.references, padding_side="left")
    prediction = transformers.EvalPrediction(padded(tokenizer, sample.references), labels)
    assert ComputeMetrics("bleu", tokenizer)(prediction)["bleu"] == pytest.approx(100)


@pytest.mark.parametrize(
    "options", [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}]
)
def test_a_decoder_only_model_under_the_trainer(tokenizer, sample, tmp_path, options):
    torch.manual_seed(0)
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "bos_token_id": 1, "eos_token_id": 1}
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), pad_token_id=0, tie_word_embeddings=False, **sizes
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    prompts = tokenizer(sample.sources, padding=True, padding_side="left", return_tensors="pt")
    width = prompts["input_ids"].shape[1]
    outputs = model.generate(**prompts, max_length=width + 6)
    labels = torch.nn.functional.pad(outputs[:, width:], (0, width - 6), value=-100)
    arguments = transformers.Seq2SeqTrainingArguments(
        tmp_path,
        predict_with_generate=True,
        generation_max_length=width + 6,
        per_device_eval_batch_size=5,
        use_cpu=True,
        **options,
    )
    compute_metrics = ComputeMetrics("bleu", tokenizer)
    trainer = transformers.Seq2SeqTrainer(
        model, arguments, compute_metrics=compute_metrics, callbacks=[compute_metrics]
    )
    rows = Dataset.from_dict({**prompts, "labels": labels})
    assert trainer.evaluate(rows)["eval_bleu"] == pytest.approx(100)

    with pytest.raises(ValueError, match="prompt alone"):
        trainer.evaluate(Dataset.from_dict({**prompts, "labels": prompts["input_ids"]}))


def test_torchmetrics_chooses_one_tokenizer_for_all_batches():
    references = ["iPhone 15, Pro.", "今天的天气非常好。", "我们去公园散步吧。"]
    hypotheses = ["iPhone 15 Pro.", "今天的天气很好。", "我们去公园走走吧。"]
    metric = TranslationScore("bleu")
    for i in (0, 1, 2, 1):
        metric.update([hypotheses[i]], [references[i]], ids=[i])
    expected = vecmetric.corpus_bleu(hypotheses, [references], tokenize="zh").score
    assert metric.compute().item() == pytest.approx(expected)
    assert "tok:zh" in str(metric.metric.get_signature())


def test_logits_in_place_of_generated_ids_are_named(tokenizer, sample, tmp_path):
    compute_metrics = ComputeMetrics("bleu", tokenizer)
    options = {"predict_with_generate": False}
    with pytest.raises(ValueError, match="predict_with_generate=True"):
        seq2seq_trainer(tokenizer, sample, compute_metrics, tmp_path, **options).evaluate()


class Replay(lightning.LightningModule):
    """Translates by looking up each epoch's system."""

    def __init__(self, systems, references):
        super().__init__()
        self.systems, self.references = systems, references
        self.layer = torch.nn.Linear(1, 1)
        self.vec, self.bleu = TranslationScore("vec"), TranslationScore("bleu")

    def training_step(self, batch):
        return self.layer(batch[:, None].to(self.dtype)).mean()

    def validation_step(self, ids):
        preds = [self.systems[self.current_epoch][i] for i in ids]
        self.vec.update(preds, [[self.references[i]] for i in ids], ids=ids)
        self.bleu(preds, [self.references[i] for i in ids])
        self.log_dict({"vec": self.vec, "bleu": self.bleu}, batch_size=len(ids))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def test_lightning_logs_corpus_scores_and_keeps_the_best_epoch(sample, tmp_path):
    model = Replay([sample.worse, sample.hypotheses, sample.worse], sample.references)
    checkpoint = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, monitor="vec", mode="max")
    loader = torch.utils.data.DataLoader(range(len(sample.references)), batch_size=5)
    trainer = lightning.Trainer(
        accelerator="cpu", max_epochs=3, logger=False, callbacks=checkpoint, precision="bf16-true"
    )
    trainer.fit(model, loader, loader)
    validator = Validator(["vec", "bleu"], [sample.references])
    assert checkpoint.best_model_score.item() == pytest.approx(validator(sample.hypotheses)["vec"])
    assert trainer.callback_metrics["bleu"].item() == pytest.approx(validator(sample.worse)["bleu"])
    saved = torch.load(checkpoint.best_model_path, weights_only=True)
    assert saved["epoch"] == 1 and list(saved["state_dict"]) == ["layer.weight", "layer.bias"]


def test_metrics_of_a_collection_stay_apart_after_a_blank_first_batch(sample):
    keys = ["rougel", "meteor", "ter"]
    collection = torchmetrics.MetricCollection({key: TranslationScore(key) for key in keys})
    collection.update([""], ["a house"])
    collection.reset()
    collection.update(sample.hypotheses, sample.references)
    expected = Validator(keys, [sample.references])(sample.hypotheses)
    for key, score in collection.compute().items():
        assert score.item() == pytest.approx(expected[key])
        assert collection[key].higher_is_better == (key != "ter")


def test_torchmetrics_state_survives_casts_copies_and_repeats(sample):
    metric = TranslationScore(vecmetric.CHRF())
    references = [[sample.references[0], sample.worse[0]], *sample.references[1:]]
    metric.update(sample.hypotheses[:8], references[:8], ids=range(8))
    metric.update([], [])
    metric = pickle.loads(pickle.dumps(copy.deepcopy(metric.to(torch.bfloat16))))
    metric.update(sample.hypotheses[6:], references[6:], ids=range(6, 12))
    streams = [sample.references, sample.worse[:1] + [None] * 11]
    expected = vecmetric.corpus_chrf(sample.hypotheses, streams).score
    assert metric.compute().item() == pytest.approx(expected)
    with pytest.raises(ValueError, match="per segment"):
        metric.update(sample.hypotheses, [sample.references])


@pytest.mark.parametrize("conversational", [False, True])
def test_grpo_is_rewarded_with_segment_scores(tokenizer, sample, tmp_path, conversational):
    import trl

    def expected(completions, reference, **_):
        texts = [c[0]["content"] if conversational else c for c in completions]
        return (vecmetric.CHRF().segment_scores(texts, [reference]) / 100).tolist()

    prompts = [[{"role": "user", "content": s}] if conversational else s for s in sample.sources]
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "bos_token_id": 1, "eos_token_id": 1}
    model = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=len(tokenizer), **sizes)
    )
    arguments = trl.GRPOConfig(
        tmp_path,
        max_steps=2,
        logging_steps=1,
        num_generations=4,
        max_completion_length=8,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
    )
    trainer = trl.GRPOTrainer(
        model,
        [Reward("chrf"), expected],
        arguments,
        train_dataset=Dataset.from_dict({"prompt": prompts, "reference": sample.references}),
        processing_class=copy.deepcopy(tokenizer),
    )
    trainer.train()
    for log in trainer.state.log_history[:2]:
        assert 0 < log["rewards/chrf/mean"] == log["rewards/expected/mean"] < 1


@pytest.mark.parametrize("key", ["bleu", "ter", "vec"])
def test_rewards_rise_with_quality_and_skip_rows_without_references(key):
    reward = pickle.loads(pickle.dumps(Reward(key, reference_column="target")))
    chat = [
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "assistant", "content": [{"type": "text", "text": "good morning"}]},
        {"role": "tool", "content": "ignored"},
    ]
    completions = ["good morning", chat, "", "anything", "anything"]
    target = ["good morning", ["hello", "good morning"], "good morning", None, []]
    rewards = reward(prompts=[""] * 5, completions=completions, target=target, trainer_state=None)
    assert rewards == pytest.approx([1, 1, 0, None, None]) and reward.__name__ == key
    with pytest.raises(ValueError, match="reference_column="):
        reward(completions=["a"], reference=["a"])


@pytest.mark.parametrize(("extra", "package"), [("lightning", "torchmetrics"), ("eole", "eole")])
def test_a_missing_framework_names_its_pip_command(extra, package):
    program = f"import sys; sys.modules[{package!r}] = None; import vecmetric.integrations.{extra}"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert f'pip install ".[{extra}]"' in run.stderr.splitlines()[-1]
