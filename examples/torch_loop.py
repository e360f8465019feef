"""A plain torch loop that stops early by a vector metric, and plots that score beside BLEU.

    python examples/torch_loop.py train.tsv valid.tsv run

trains the model of `lstm.py` on tab-separated source and target sentences. The folder `run` gets
`best.safetensors`, `scores.png` and `checkpoint.pt`, from which the same command resumes.
"""

import argparse
import random
from pathlib import Path

import torch
from lstm import Pair, Translator, batches, learn_subwords, read_pairs
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vecmetric import Validator
from vecmetric.atomic import replacing


def train(pairs: list[Pair], valid: list[Pair], args: argparse.Namespace) -> None:
    torch.manual_seed(0)
    model = Translator(learn_subwords(pairs), args.size)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    sources, references = zip(*valid, strict=True)
    # The first metric decides which checkpoint is the best.
    validator = Validator([args.metric, "bleu"], [references])

    parts = {"model": model, "optimizer": optimizer, "validator": validator}
    history, best = [], 0
    checkpoint = args.output / "checkpoint.pt"
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        history, best = state["history"], state["best"]

    while (epoch := len(history) + 1) <= min(args.epochs, best + args.patience):
        torch.manual_seed(epoch)  # A resumed run then draws what an unbroken one would.
        model.train()
        for batch in batches(pairs, 64, random.Random(epoch)):
            optimizer.zero_grad()
            model(*batch).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()

        history.append(validator(model.eval().translate(sources)))
        note = ""
        if validator.is_best():
            best = epoch
            note = "best, significantly" if validator.significantly_better() else "best"
            with replacing(args.output / "best.safetensors") as path:
                model.save(str(path))
        print(f"epoch {epoch}", *(f"{k} {v:.2f}" for k, v in history[-1].items()), note, sep="  ")

        state = {name: part.state_dict() for name, part in parts.items()}
        with replacing(checkpoint) as path:
            torch.save(state | {"history": history, "best": best}, path)
        plot(history, best, args.output / "scores.png")
    print(f"stopped after epoch {len(history)}; the best is epoch {best}")


def plot(history: list[dict[str, float]], best: int, path: Path) -> None:
    """One panel per metric, since their scales differ."""
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), history[0], strict=False):
        axes.plot(range(1, len(history) + 1), [scores[name] for scores in history], marker="o")
        axes.axvline(best, color="grey", linestyle=":", label="checkpoint kept")
        axes.set(title=name, xlabel="epoch", ylabel="validation score")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train an LSTM with early stopping.")
    parser.add_argument("train", help="lines of source, tab, target; may be gzipped")
    parser.add_argument("valid", help="more such lines, to validate on")
    parser.add_argument("output", type=Path, help="a folder for the model, plot and checkpoint")
    parser.add_argument("--metric", default="mlp", help="what to stop by (default: mlp)")
    parser.add_argument("--epochs", type=int, default=30, help="at most (default: 30)")
    parser.add_argument("--patience", type=int, default=3, help="epochs to wait for a new best")
    parser.add_argument("--size", type=int, default=256, help="width of embeddings and states")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    train(read_pairs(args.train), read_pairs(args.valid), args)


if __name__ == "__main__":
    main()
