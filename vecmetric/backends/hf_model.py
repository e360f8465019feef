"""Opens a Hugging Face model as data, quietly, and runs it no further than the chosen layer."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from vecmetric.backends.checkpoint import SENTENCEPIECE_MODELS

_LOCAL = {"local_files_only": True, "trust_remote_code": False}


def open_model(folder: Path, *, decoder: bool) -> tuple[Any, Any]:
    """The tokenizer and the float32 model. No code in `folder` is run.

    Weights that the files lack would be random, and are an error: a decoder's only if needed.
    """
    try:
        with _quiet():
            config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
            config._attn_implementation = None  # A saved choice can name kernels on the hub.
            tokenizer = _open_tokenizer(folder)
            auto: Any = transformers.AutoModel
            if type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
                auto = transformers.AutoModelForSeq2SeqLM  # It knows what Marian never saves.
            model, report = auto.from_pretrained(
                folder,
                config=config,
                dtype=torch.float32,
                weights_only=True,
                output_loading_info=True,
                **_LOCAL,
            )
    except _NeedsProtobuf:
        raise
    except Exception as error:  # Each file has its own parser, and each parser its own errors.
        cause = " ".join(str(error).split())
        if "trust_remote_code" in cause:
            cause = "it needs code of its own, which vecmetric never runs"
        raise ValueError(f"cannot open the model in {folder}: {cause:.300}") from error
    unused = {"pooler", "lm_head", "final_logits_bias"} | (set() if decoder else {"decoder"})
    if missing := sorted(
        key for key in report["missing_keys"] if unused.isdisjoint(key.split("."))
    ):
        raise ValueError(
            f"the model in {folder} lacks {len(missing)} weights, such as {missing[0]}"
        )
    if not any((folder / name).is_file() for name in _vocabulary_files(tokenizer)):
        raise ValueError(f"{folder} has no tokenizer: save it there with its save_pretrained")
    return tokenizer, model.eval().requires_grad_(False)


class _NeedsProtobuf(ImportError):
    """Without protobuf, transformers tries to read the file as tiktoken's, and blames that."""


def _open_tokenizer(folder: Path) -> Any:
    try:
        return transformers.AutoTokenizer.from_pretrained(folder, **_LOCAL)
    except Exception as error:
        converts = not (folder / "tokenizer.json").is_file() and any(
            (folder / name).is_file() for name in SENTENCEPIECE_MODELS
        )
        blamed = converts or "protobuf" in str(error)
        if blamed and not transformers.utils.is_protobuf_available():
            raise _NeedsProtobuf(
                f"the SentencePiece tokenizer in {folder} needs protobuf: "
                "run `pip install protobuf`"
            ) from error
        raise


class _Reached(Exception):
    """Carries the states out of a forward pass that has gone far enough."""


class LayerReader(nn.Module):
    """Gives `hidden_states[layer]` of an encoder or decoder of `depth` layers.

    Where the stack is a plain list of layers, as `probe` inputs show, the later ones are dropped.
    """

    def __init__(self, stack: nn.Module, layer: int, depth: int, probe: dict[str, Any]):
        super().__init__()
        self.stack, self.layer = stack, layer
        self._options = {"output_hidden_states": True}
        lists = (m for m in stack.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
        if layer == depth or (layers := next(lists, None)) is None:
            return
        expected = self(**probe)
        hook = layers[layer].register_forward_pre_hook(_stop, with_kwargs=True)
        found = self(**probe)
        if torch.is_tensor(found) and found.shape == expected.shape and found.equal(expected):
            del layers[layer + 1 :]
            self._options = {}
        else:
            hook.remove()

    def forward(self, **inputs: Any) -> Tensor:
        try:
            return self.stack(**inputs, **self._options).hidden_states[self.layer]
        except _Reached as reached:
            return reached.args[0]


def _stop(layer: nn.Module, args: tuple[Any, ...], named: dict[str, Any]) -> None:
    raise _Reached(args[0] if args else named.get("hidden_states"))


def _vocabulary_files(tokenizer: Any) -> list[str]:
    """Any one of these will do. Without them, transformers makes up an empty vocabulary."""
    return ["tokenizer.json", *(tokenizer.vocab_files_names.values() or ["config.json"])]


@contextmanager
def _quiet() -> Iterator[None]:
    """No progress bar, nor the report that a task head's weights went unused."""
    logger = logging.getLogger("transformers")
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        if set_hook := getattr(transformers.logging, "set_tqdm_hook", None):
            previous = set_hook(lambda bar, args, named: bar(*args, **named | {"disable": True}))
            stack.callback(set_hook, previous)
        yield
