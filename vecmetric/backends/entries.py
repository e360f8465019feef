"""The table of the pretrained encoders that have a backend name, and their adapters' names."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Architecture:
    """What BERT's forward pass needs to know of a model, as its `config.json` gives it."""

    width: int
    layers: int
    heads: int
    epsilon: float
    """Of layer normalisation."""
    position_offset: int = 0
    """The position embedding of a sequence's first token. RoBERTa keeps two for padding."""
    positions: int = 512
    """The longest sequence, special tokens included."""


@dataclass(frozen=True)
class Entry:
    """A BERT-shaped model on the hub, with float32 weights and a unigram tokenizer."""

    model: str
    revision: str
    content: str
    """The `content_hash` of its `model.safetensors` and `tokenizer.json` at that revision."""
    prefix: str
    """What its tensors' names have before those of transformers' `BertModel`."""
    architecture: Architecture
    layer: int
    """The layer that is read by default."""
    head_layers: tuple[int, ...]
    """The layers that an align head reads."""
    first_adapted: int
    """Training leaves the layers below this one as they are, which saves their backward pass."""
    languages: frozenset[str]
    unknown_token: str | None = None
    """Near whose embedding those of unknown characters are drawn. By default, near the mean."""
    input_statistics: str | None = None
    """The shipped folder with the statistics that 8-bit arithmetic needs, if there is one."""


def _codes(languages: str) -> frozenset[str]:
    return frozenset(languages.replace("/", " ").split())


# The languages are those of the model cards, each with its longer ISO codes.
_MINILM_LANGUAGES = _codes("""
    ar/ara/arb bg/bul ca/cat cs/ces da/dan de/deu el/ell en/eng es/spa et/est/ekk fa/fas/pes fi/fin
    fr/fra gl/glg gu/guj he/heb hi/hin hr/hrv hu/hun hy/hye id/ind it/ita ja/jpn ka/kat ko/kor
    ku/kur/ckb/kmr lt/lit lv/lav/lvs mk/mkd mn/mon/khk mr/mar ms/msa/zsm my/mya nb/no/nob nl/nld
    pl/pol pt/por ro/ron ru/rus sk/slk sl/slv sq/sqi/als sr/srp sv/swe th/tha tr/tur uk/ukr ur/urd
    vi/vie zh/zho/cmn
""")
_XLMR_LANGUAGES = _MINILM_LANGUAGES | _codes("""
    af/afr am/amh as/asm az/aze/azj be/bel bn/ben br/bre bs/bos cy/cym eo/epo eu/eus fy/fry ga/gle
    gd/gla ha/hau is/isl jv/jav kk/kaz km/khm kn/kan ky/kir la/lat lo/lao mg/mlg/plt ml/mal
    ne/nep/npi om/orm/gaz or/ori/ory pa/pan ps/pus/pbt sa/san sd/snd si/sin so/som su/sun
    sw/swa/swh ta/tam te/tel tl/tgl/fil ug/uig uz/uzb/uzn xh/xho yi/yid/ydd
""")

MINILM = Entry(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    content="3d193459f665",
    prefix="",
    architecture=Architecture(width=384, layers=12, heads=12, epsilon=1e-12),
    layer=9,
    head_layers=(0, 3, 7, 10),
    first_adapted=2,
    languages=_MINILM_LANGUAGES,
)
XLMR = Entry(
    "FacebookAI/xlm-roberta-base",
    revision="e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    content="c1010150e872",
    prefix="roberta.",
    architecture=Architecture(width=768, layers=12, heads=12, epsilon=1e-5, position_offset=2),
    layer=9,
    head_layers=(0, 4, 7, 9),
    first_adapted=3,
    languages=_XLMR_LANGUAGES,
    unknown_token="<unk>",
    input_statistics="xlmr-inputs",
)

ENCODERS = {"accurate": XLMR, "minilm": MINILM}
"""By backend name."""

ADAPTER_PREFIX = "adapter."
"""What the names of an encoder's adapters start with, among a model's other parameters."""


def adapters_among(parameters: dict[str, Any]) -> dict[str, Any]:
    """A model's adapters, under the names by which its encoder knows them."""
    names = (name for name in parameters if name.startswith(ADAPTER_PREFIX))
    return {name.removeprefix(ADAPTER_PREFIX): parameters[name] for name in names}
