"""The translation model of Huang (2018): an attentional encoder-decoder with two LSTM layers.

    python examples/lstm.py train.tsv model.safetensors --test test.tsv

trains it on tab-separated source and target sentences, then scores real and spoiled translations
with each of its read-outs. `token_states` and `token_spans` are all that makes it a backend:

    backend = TorchModelBackend(Translator.load("model.safetensors"), readout="cell1")
    VecDistanceMetric(backend).corpus_score(hypotheses, [references], sources=sources)
"""

import argparse
import random
import re
from collections.abc import Iterable, Iterator, Sequence

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from tqdm import tqdm

import vecmetric
from vecmetric.atomic import replacing
from vecmetric.backends import TorchModelBackend
from vecmetric.segments import iter_lines

PAD, START, END = range(3)
SPECIAL = 3
DECODER_READOUTS = ("embedding", "hidden1", "hidden2", "cell1", "cell2", "output")
# These feed the scored text to the encoder, so they suit a model that translates *from* its
# language. With pooling="last", `encoder_hidden` gives the encoder's last state.
ENCODER_READOUTS = ("encoder_embedding", "encoder_hidden")

Pair = tuple[str, str]
State = dict[str, Tensor]


def read_pairs(path: str) -> list[Pair]:
    """`(source, target)` from each line, less any with a blank side and a header like `de en`."""
    pairs = []
    for number, line in enumerate(iter_lines(path), 1):
        source, _, target = (part.strip() for part in line.partition("\t"))
        if line.strip() and ("\t" not in line or "\t" in target):
            raise ValueError(f"{path}, line {number}: expected a source, one tab and a target")
        header = not pairs and re.fullmatch("[a-z]{2,3} [a-z]{2,3}", f"{source} {target}".lower())
        if source and target and not header:
            pairs.append((source, target))
    if not pairs:
        raise ValueError(f"{path} has no sentence pairs")
    return pairs


def learn_subwords(pairs: Iterable[Pair], size: int = 4000) -> Tokenizer:
    """One byte-level vocabulary for both languages, in which no word is unknown."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator((text for pair in pairs for text in pair), trainer)
    return tokenizer


class Translator(nn.Module):
    """A bidirectional encoder, and a decoder with Luong's attention and input feeding."""

    def __init__(self, tokenizer: Tokenizer, size: int = 192, dropout: float = 0.1):
        super().__init__()
        self.tokenizer = tokenizer
        # As a buffer, the vocabulary is saved with the weights and hashed into the signature.
        vocabulary = bytearray(tokenizer.to_str().encode())
        self.register_buffer("vocabulary", torch.frombuffer(vocabulary, dtype=torch.uint8))
        tokens = SPECIAL + tokenizer.get_vocab_size()
        self.source_embedding = nn.Embedding(tokens, size)
        self.target_embedding = nn.Embedding(tokens, size)
        self.encoder = nn.LSTM(size, size // 2, 2, batch_first=True, bidirectional=True)
        self.layer1 = nn.LSTMCell(2 * size, size)
        self.layer2 = nn.LSTMCell(size, size)
        self.query = nn.Linear(size, size, bias=False)
        self.combine = nn.Linear(2 * size, size)
        self.generator = nn.Linear(size, tokens)
        nn.init.normal_(self.generator.weight, std=2 / size**0.5)  # Its input is a small tanh.
        self.dropout = nn.Dropout(dropout)

    def forward(self, sources: Sequence[str], targets: Sequence[str]) -> Tensor:
        """The mean cross-entropy of the targets' tokens."""
        ids = self._ids(targets, [START], [END])
        outputs = self._force(sources, ids[:, :-1], "output")
        real = ids[:, 1:] != PAD
        logits = self.generator(self.dropout(outputs[real]))
        return nn.functional.cross_entropy(logits, ids[:, 1:][real])

    @torch.no_grad()
    def translate(self, sources: Sequence[str], batch_size: int = 128) -> list[str]:
        """Greedy translations. Call `eval()` first."""
        translations = []
        for start in range(0, len(sources), batch_size):
            state = self._begin(sources[start : start + batch_size])
            limits = 2 * (~state["padding"]).sum(1) + 10
            columns = [torch.full_like(limits, START)]
            while (running := (columns[-1] != END) & (limits >= len(columns))).any():
                state = self._step(self.target_embedding(columns[-1]), state)
                columns.append(self.generator(state["output"]).argmax(1).where(running, END))
            for row in torch.stack(columns, 1).tolist():
                pieces = [token - SPECIAL for token in row if token >= SPECIAL]
                translations.append(self.tokenizer.decode(pieces).strip())
        return translations

    def token_states(
        self, texts: list[str], sources: list[str] | None, readout: str = "hidden1"
    ) -> list[Tensor]:
        """For each text, `(tokens, size)`: the read-out just after each token was fed in."""
        ids = self._ids(texts)
        if readout == "encoder_embedding":
            states = self.source_embedding(ids)
        elif readout == "encoder_hidden":
            states = self._begin(texts)["memory"]
        elif readout not in DECODER_READOUTS:
            raise ValueError(f"{readout!r} is not one of {DECODER_READOUTS + ENCODER_READOUTS}")
        elif sources is None:
            raise ValueError(f"the read-out {readout!r} needs the sources")
        else:
            states = self._force(sources, self._ids(texts, [START]), readout)[:, 1:]
        return [row[:length] for row, length in zip(states, (ids != PAD).sum(1), strict=True)]

    def token_spans(self, text: str) -> list[tuple[int, int]]:
        """The characters that each token covers."""
        return self.tokenizer.encode(text).offsets

    def save(self, path: str) -> None:
        save_file(self.state_dict(), path)

    @classmethod
    def load(cls, path: str) -> "Translator":
        weights = load_file(path)
        tokenizer = Tokenizer.from_buffer(weights["vocabulary"].numpy().tobytes())
        model = cls(tokenizer, size=len(weights["query.weight"]))
        model.load_state_dict(weights)
        return model.eval()

    def _ids(
        self, texts: Sequence[str], before: Sequence[int] = (), after: Sequence[int] = ()
    ) -> Tensor:
        rows = [
            [*before, *(token + SPECIAL for token in self.tokenizer.encode(text).ids), *after]
            for text in texts
        ]
        ids = pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], True, PAD)
        return ids.to(self.query.weight.device)

    def _begin(self, sources: Sequence[str]) -> State:
        """Encode the sources. Each decoder layer starts where its encoder layer ended."""
        ids = self._ids(sources, after=[END])
        embedded = self.dropout(self.source_embedding(ids))
        memory, last = self.encoder(
            pack_padded_sequence(embedded, (ids != PAD).sum(1).cpu(), True, enforce_sorted=False)
        )
        state = {"memory": pad_packed_sequence(memory, True)[0], "padding": ids == PAD}
        for name, directions in zip(("hidden", "cell"), last, strict=True):
            state[f"{name}1"], state[f"{name}2"] = torch.cat([directions[::2], directions[1::2]], 2)
        return state | {"output": torch.zeros_like(state["hidden2"])}

    def _step(self, embedding: Tensor, state: State) -> State:
        """The decoder's state, with every read-out, after one more token."""
        fed = self.dropout(torch.cat([embedding, state["output"]], 1))
        hidden1, cell1 = self.layer1(fed, (state["hidden1"], state["cell1"]))
        hidden2, cell2 = self.layer2(hidden1, (state["hidden2"], state["cell2"]))
        # Unscaled, the softmax soon saturates and attention sticks to one source token.
        query = self.query(hidden2) / hidden2.shape[1] ** 0.5
        affinity = (state["memory"] * query[:, None]).sum(2)
        attention = affinity.masked_fill(state["padding"], -torch.inf).softmax(1)
        context = (state["memory"] * attention[:, :, None]).sum(1)
        output = self.combine(torch.cat([context, hidden2], 1)).tanh()
        readouts = (embedding, hidden1, hidden2, cell1, cell2, output)
        return state | dict(zip(DECODER_READOUTS, readouts, strict=True))

    def _force(self, sources: Sequence[str], ids: Tensor, readout: str) -> Tensor:
        """Teacher forcing: `(texts, length, size)` read-outs of the decoder as it is fed `ids`."""
        state, states = self._begin(sources), []
        for embedding in self.target_embedding(ids).unbind(1):
            state = self._step(embedding, state)
            states.append(state[readout])
        return torch.stack(states, 1)


def batches(
    pairs: Sequence[Pair], size: int, rng: random.Random
) -> Iterator[tuple[list[str], list[str]]]:
    """One epoch of `(sources, targets)`, in random order, each batch of similar lengths."""
    ordered = sorted(pairs, key=lambda pair: len(pair[1]) + rng.uniform(0, 4))
    starts = range(0, len(ordered), size)
    for start in rng.sample(starts, len(starts)):
        batch = ordered[start : start + size]
        yield [source for source, _ in batch], [target for _, target in batch]


def train(
    pairs: Sequence[Pair], epochs: int = 5, size: int = 192, bf16: bool = False, seed: int = 0
) -> Translator:
    """A new model, trained with Adam on one cycle of the learning rate."""
    torch.manual_seed(seed)
    rng = random.Random(seed)
    model = Translator(learn_subwords(pairs), size)
    steps = [batch for _ in range(epochs) for batch in batches(pairs, 64, rng)]
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, len(steps) + 1, pct_start=0.15)
    for sources, targets in (progress := tqdm(steps, "training", disable=None)):
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = model(sources, targets)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return model.eval()


def show_readouts(model: Translator, pairs: Sequence[Pair]) -> None:
    """Print each decoder read-out's score for the model's translations, and for spoiled ones."""
    sources, references = [source for source, _ in pairs], [target for _, target in pairs]
    translations = model.translate(sources)
    words = [text.split() for text in translations]
    systems = {
        "reference": references,
        "translation": translations,
        "shuffled": [" ".join(random.Random(0).sample(row, len(row))) for row in words],
        "first half": [" ".join(row[: len(row) // 2]) for row in words],
        "unrelated": translations[1:] + translations[:1],
    }
    metrics = {"BLEU": vecmetric.BLEU()} | {
        readout: vecmetric.VecDistanceMetric(TorchModelBackend(model, readout=readout))
        for readout in DECODER_READOUTS
    }
    print(" " * 10, *(f"{name:>12}" for name in systems))
    for name, metric in metrics.items():
        scores = [
            metric.corpus_score(texts, [references], sources=sources) for texts in systems.values()
        ]
        print(f"{name:10}", *(f"{score.score:12.1f}" for score in scores))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the attentional LSTM of Huang (2018).")
    parser.add_argument("pairs", help="lines of source, _, target; may be gzipped")
    parser.add_argument("output", help="the safetensors file to write")
    parser.add_argument("--test", help="more pairs, on which to show the read-outs' scores")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--size", type=int, default=192, help="width of embeddings and states")
    parser.add_argument("--bf16", action="store_true", help="faster where the CPU has bfloat16")
    args = parser.parse_args()
    try:
        pairs, test = read_pairs(args.pairs), read_pairs(args.test) if args.test else []
        with replacing(args.output) as temporary:  # A missing folder is found before training.
            model = train(pairs, args.epochs, args.size, args.bf16)
            model.save(str(temporary))
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    if test:
        show_readouts(model, test)


if __name__ == "__main__":
    main()
