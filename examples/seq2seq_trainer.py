"""Fine-tunes t5-small under Hugging Face's Seq2SeqTrainer, and keeps the best checkpoint by `mlp`.

    pip install ".[trainer]"
    python examples/seq2seq_trainer.py train.tsv valid.tsv run --reverse

The files hold tab-separated sentence pairs. t5-small knows English to German, so `--reverse` suits
German-English files. The best model ends up in `run/best`.
"""

import argparse
from pathlib import Path

from lstm import Pair, read_pairs
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    EarlyStoppingCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

from vecmetric.integrations.huggingface import ComputeMetrics

MODEL = "google-t5/t5-small"
MAX_TOKENS = 128


def train(pairs: list[Pair], valid: list[Pair], args: argparse.Namespace) -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL)

    def encode(rows: list[Pair]) -> list[dict]:
        limits = {"truncation": True, "max_length": MAX_TOKENS}
        return [dict(tokenizer(args.prefix + s, text_target=t, **limits)) for s, t in rows]

    # With the references' own text, nothing that the tokenizer cannot spell is lost.
    compute_metrics = ComputeMetrics(
        [args.metric, "bleu", "chrf"], tokenizer, references=[target for _, target in valid]
    )
    arguments = Seq2SeqTrainingArguments(
        args.output,
        max_steps=args.steps,
        learning_rate=3e-4,
        per_device_train_batch_size=args.batch_size,
        per_device_eval_batch_size=32,
        eval_strategy="steps",
        eval_steps=args.every,
        save_steps=args.every,
        save_total_limit=1,
        save_only_model=True,
        predict_with_generate=True,
        generation_max_length=MAX_TOKENS,  # The default cuts translations off at 20 tokens.
        **compute_metrics.best_checkpoint,
    )
    trainer = Seq2SeqTrainer(
        model,
        arguments,
        data_collator=DataCollatorForSeq2Seq(tokenizer, model),
        train_dataset=encode(pairs),
        eval_dataset=encode(valid),
        processing_class=tokenizer,
        compute_metrics=compute_metrics,
        callbacks=[compute_metrics, EarlyStoppingCallback(3)],
    )
    trainer.train()
    trainer.save_model(Path(args.output) / "best")
    state = trainer.state
    print(f"best {args.metric}: {state.best_metric:.2f} at step {state.best_global_step}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tune t5-small with Seq2SeqTrainer.")
    parser.add_argument("train", help="lines of source, tab, target; may be gzipped")
    parser.add_argument("valid", help="more such lines, to validate on")
    parser.add_argument("output", help="a folder for checkpoints")
    parser.add_argument("--reverse", action="store_true", help="the files have the target first")
    parser.add_argument("--prefix", default="translate English to German: ")
    parser.add_argument("--metric", default="mlp", help="what to select by (default: mlp)")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--every", type=int, default=100, help="steps between validations")
    parser.add_argument("--batch-size", type=int, default=16)
    args = parser.parse_args()
    args.every = min(args.every, args.steps)
    pairs, valid = (
        [(b, a) if args.reverse else (a, b) for a, b in read_pairs(path)]
        for path in (args.train, args.valid)
    )
    train(pairs, valid, args)


if __name__ == "__main__":
    main()
