"""`nmt:` gives the states of a Hugging Face translation model under teacher forcing."""

import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vecmetric.backends.batching import batches
from vecmetric.backends.hf_model import LayerReader
from vecmetric.backends.hf_tokens import Frame, Tokens
from vecmetric.backends.language_tags import choose_tag, model_tags, task_prefix
from vecmetric.backends.transformer import TransformerBackend

READOUTS = ("decoder", "output", "embedding", "encoder")
LONGEST_SOURCE = 32768  # In tokens. The decoder attends to all of them at once.
_MEMORY_BYTES = 1 << 28  # The cache of sources' encoder states, called "memories" as in torch.
_GROUP_TOKENS = 8192  # Sources are encoded this many tokens at a time, which bounds those states.


class TranslationBackend(TransformerBackend):
    """The source goes into the encoder, and the scored text is fed to the decoder. `readout` is

    - `decoder`: each token's state after `layer`, by default half way up;
    - `output`: its state after the last layer, from which the model predicts;
    - `embedding`: the decoder's embedding of it, which needs no source;
    - `encoder`: its state after `layer` when the scored text goes into the encoder instead.

    The languages choose the model's tags or task prefix; `prefix` replaces the latter.
    A long source is encoded in windows, and every window of the target attends to all of them.
    """

    scheme = "nmt"

    def __init__(
        self,
        name: str | Path,
        *,
        readout: str = "decoder",
        layer: int | None = None,
        trg_lang: str = "",
        src_lang: str = "",
        prefix: str | None = None,
        revision: str | None = None,
        device: str | None = None,
    ):
        if readout not in READOUTS:
            raise ValueError(f"unknown readout {readout!r}: use one of {', '.join(READOUTS)}")
        if readout in ("output", "embedding") and layer is not None:
            raise ValueError(f"the {readout} has no layers: leave out layer={layer!r}")
        self.readout, layer = ("decoder", -1) if readout == "output" else (readout, layer)
        self.needs_source = self.readout == "decoder"
        self.contextual = self.readout != "embedding"
        self.trg_lang, self.src_lang, self.prefix = trg_lang or "", src_lang or "", prefix
        super().__init__(name, layer=layer, revision=revision, device=device)

    def signature(self) -> dict[str, Any]:
        described = super().signature() | {"readout": self.readout} | self._language_fields
        return {key: value for key, value in described.items() if value is not None}

    def recipe(self) -> dict[str, Any]:
        options = ("readout", "trg_lang", "src_lang", "prefix")
        return super().recipe() | {option: vars(self)[option] for option in options}

    def _prepare(self, tokenizer: Any, model: Any) -> None:
        if not self._config.is_encoder_decoder:
            raise ValueError(f"{self.name} is not a translation model: use hf:{self.name}")
        self._language_fields: dict[str, str] = {}
        self._set_languages(tokenizer)
        if self.readout == "encoder":
            super()._prepare(tokenizer, model)
            return
        self._tokens = Tokens(tokenizer, target=True)
        encoder, decoder = model.get_encoder(), model.get_decoder()
        self._width = decoder.get_input_embeddings().embedding_dim
        if self.readout == "embedding":
            self._module = decoder.get_input_embeddings()
            return

        self._source_tokens = Tokens(tokenizer)
        before, after = self._source_tokens.frame
        self._source_frame = Frame(before + self._prefix_ids(tokenizer), after)
        self._memories: OrderedDict[str, np.ndarray] = OrderedDict()
        # mBART's decoder starts with the labels' last token: the language tag, or mBART-50's </s>.
        before, after = self._tokens.frame
        mbart = self._config.model_type == "mbart"
        start = after[-1] if mbart else self._config.decoder_start_token_id
        self._target_frame = Frame([start, *before], [])

        ids = torch.tensor([[start, *self._tokens.ids("a")]])
        memory = encoder(input_ids=torch.tensor([self._source_tokens.ids("a")])).last_hidden_state
        probe = {"input_ids": ids, "encoder_hidden_states": memory, "use_cache": False}
        depth = getattr(self._config, "decoder_layers", None) or self._config.num_decoder_layers
        reader = LayerReader(decoder, self._choose_layer(depth, 0.5), depth, probe)
        self._module: Any = nn.ModuleDict({"encoder": encoder, "decoder": reader})

    def _set_languages(self, tokenizer: Any) -> None:
        if not (tags := model_tags(tokenizer)):
            return
        tokenizer.legacy_behaviour = False  # NLLB's tags go first; early tokenizers put them last.
        source = target = self._language_fields["trg"] = choose_tag(self.trg_lang, tags, "trg_lang")
        if self.needs_source:
            source = choose_tag(self.src_lang or tokenizer.src_lang, tags, "src_lang")
            if not self.src_lang:
                remedy = f"name the sources' language, as in nmt:{self.name},src_lang=fr"
                if source == target:
                    raise ValueError(f"this model needs src_lang: {remedy}")
                warnings.warn(f"taking the sources for {source}: {remedy}", stacklevel=2)
            self.src_lang = self._language_fields["src"] = source
        tokenizer.tgt_lang, tokenizer.src_lang = target, source

    def _prefix_ids(self, tokenizer: Any) -> list[int]:
        prefix = self.prefix
        if prefix is None:
            prefix = task_prefix(tokenizer, self._config, self.src_lang, self.trg_lang)
        if not prefix.strip():
            return []
        ids = tokenizer(prefix.strip(), add_special_tokens=False)["input_ids"]
        self._language_fields["prefix"] = "-".join(map(str, ids))
        return ids

    def _states(
        self, ids: list[list[int]], sources: list[str] | None, device: torch.device
    ) -> list[np.ndarray]:
        if self.readout == "encoder":
            return super()._states(ids, sources, device)
        if sources is None:
            table = self._module.weight
            return [table[torch.tensor(row, dtype=torch.long)].cpu().numpy() for row in ids]
        candidates: dict[str, list[int]] = {}
        for text, source in enumerate(sources):
            candidates.setdefault(source, []).append(text)
        distinct = list(candidates)
        source_ids = [self._source_tokens.ids(source) for source in distinct]
        if (longest := max(map(len, source_ids), default=0)) > LONGEST_SOURCE:
            raise ValueError(
                f"a source has {longest:,} tokens, over the limit of {LONGEST_SOURCE:,}: split it"
            )
        states: dict[int, np.ndarray] = {}
        for group in batches(list(map(len, source_ids)), _GROUP_TOKENS):
            memories = self._encode({distinct[i]: source_ids[i] for i in group}, device)
            texts = [text for i in group for text in candidates[distinct[i]]]
            found = self._decode(
                [ids[t] for t in texts], [memories[sources[t]] for t in texts], device
            )
            states.update(zip(texts, found, strict=True))
        return [states[text] for text in range(len(ids))]

    def _encode(self, sources: dict[str, list[int]], device: torch.device) -> dict[str, np.ndarray]:
        """Each source's encoder states. The latest are cached for their other candidates."""

        def run(padded: Tensor, mask: Tensor, _: list[int]) -> Tensor:
            return self._module.encoder(input_ids=padded, attention_mask=mask).last_hidden_state

        kept = self._memories
        new = [source for source in sources if source not in kept]
        ids = [sources[source] for source in new]
        encoded = self._windowed(run, ids, self._source_frame, device, keep_frame=True)
        kept.update(zip(new, encoded, strict=True))
        memories = {source: kept.pop(source) for source in sources}
        kept.update(memories)
        size = sum(memory.nbytes for memory in kept.values())
        while size > _MEMORY_BYTES:
            size -= kept.popitem(last=False)[1].nbytes
        return memories

    def _decode(
        self, ids: list[list[int]], memories: list[np.ndarray], device: torch.device
    ) -> list[np.ndarray]:
        def run(padded: Tensor, _: Tensor, texts: list[int]) -> Tensor:
            # Padding follows the text, where causal attention never looks: it needs no mask.
            rows = [torch.from_numpy(memories[text]) for text in texts]
            mask = pad_sequence([row.new_ones(len(row), dtype=torch.long) for row in rows], True)
            return self._module.decoder(
                input_ids=padded,
                encoder_hidden_states=pad_sequence(rows, True).to(device),
                encoder_attention_mask=mask.to(device),
                use_cache=False,
            )

        min_length = max(map(len, memories)) // 2
        return self._windowed(run, ids, self._target_frame, device, min_length=min_length)
