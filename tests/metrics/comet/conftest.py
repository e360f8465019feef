import json
import shutil

import pytest

from vecmetric.backends.entries import XLMR
from vecmetric.backends.hub import model_folder

CONFIG = {
    "vocab_size": 250002,
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "max_position_embeddings": 514,
    "type_vocab_size": 1,
    "layer_norm_eps": 1e-5,
}


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A folder with XLM-R's real tokenizer, and the configuration of a tiny encoder."""
    folder = tmp_path_factory.mktemp("encoder")
    real, _ = model_folder(XLMR.model, XLMR.revision, ["tokenizer.json"])
    shutil.copy(real / "tokenizer.json", folder)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    return folder
