"""The same scores as unbabel-comet, whose own environment `VECMETRIC_COMET_PYTHON` names."""

import csv
import gzip
import json
import os
import subprocess
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from tests.metrics.comet.conftest import CONFIG
from vecmetric import COMET

pytestmark = pytest.mark.filterwarnings("ignore:.* segments (are too long|have a blank)")

REGRESSION, UNIFIED = "regression_metric", "unified_metric"
REFERENCELESS = "referenceless_regression_metric"
SPARSE = {"layer_transformation": "sparsemax", "layer_norm": False}
CASES = {
    "comet-22": {"kind": REGRESSION, "settings": SPARSE},
    "old": {"kind": REGRESSION, "settings": SPARSE, "forget": list(SPARSE)},
    "cometinho": {"kind": REGRESSION, "settings": {"encoder_model": "MiniLM", "hidden_sizes": [8]}},
    "one-layer": {"kind": REGRESSION, "settings": {"layer": 2, "pool": "max"}},
    "default-pool": {"kind": REGRESSION, "settings": {"pool": "default"}},
    "qe-20": {"kind": REFERENCELESS, "settings": {"final_activation": "Sigmoid"}},
    "qe-cls": {"kind": REFERENCELESS, "settings": {"pool": "cls", "activations": "softplus"}},
    "kiwi": {
        "kind": UNIFIED,
        "settings": {**SPARSE, "input_segments": ["mt", "src"]},
        "hparams": {"layer_transformation": "sparsemax_patch"},
    },
    "unite": {"kind": UNIFIED, "settings": {}, "forget": list(SPARSE)},
    "unite-no-source": {
        "kind": UNIFIED,
        "settings": {"word_level_training": True, "word_layer": 1},
    },
    "unified-minilm": {
        "kind": UNIFIED,
        "settings": {"encoder_model": "MiniLM", "sent_layer": 2, "input_segments": ["mt", "ref"]},
    },
}
ODD = [
    "",
    "  spaces\tand\u00a0tabs \n",
    "a <pad> b </s> c<s><unk> <mask> d <pad>",
    "“Curly” – ｆｕｌｌ width… e\u0301 \u200b\ufeff\x00",
    "我今天很高兴。 שלום 😀 𓀀𓀁",
    "many words here " * 90,  # This fits alone, but not when joined to the next.
    " ".join(map(str, range(700))),
]


@pytest.fixture(scope="module")
def scored(encoder, sample, tmp_path_factory):
    """For each case: its folder, the samples, and unbabel-comet's scores."""
    python = os.environ.get("VECMETRIC_COMET_PYTHON")
    if not python:
        pytest.skip("set VECMETRIC_COMET_PYTHON to a Python that has unbabel-comet")
    root = tmp_path_factory.mktemp("unbabel")
    minilm = {**CONFIG, "max_position_embeddings": 512, "type_vocab_size": 2}
    (root / "config.json").write_text(json.dumps(minilm))
    texts = {
        "mt": sample.hypotheses + ODD,
        "src": sample.sources + ODD[1:] + ODD[:1],
        "ref": sample.references + ODD[2:] + ODD[:2],
    }
    jobs = {}
    for name, case in CASES.items():
        pretrained = root if case["settings"].get("encoder_model") == "MiniLM" else encoder
        tiny = {"pretrained_model": str(pretrained), "hidden_sizes": [24, 8]}
        settings = {**tiny, "load_pretrained_weights": False, **case["settings"]}
        given = [side for side in texts if (name, side) != ("unite-no-source", "src")]
        jobs[name] = {
            "folder": str(root / name),
            "build": {**case, "settings": settings},
            "samples": [{side: texts[side][i] for side in given} for i in range(len(texts["mt"]))],
        }
    program = [python, Path(__file__).with_name("unbabel.py"), root / "results.json"]
    subprocess.run(program, input=json.dumps(list(jobs.values())), text=True, check=True, cwd=root)
    results = json.loads((root / "results.json").read_text())
    return {name: job | result for (name, job), result in zip(jobs.items(), results, strict=True)}


@pytest.mark.parametrize("name", CASES)
def test_scores_are_unbabel_comets(scored, name):
    job = scored[name]
    texts = {side: [sample[side] for sample in job["samples"]] for side in job["samples"][0]}
    expected = 100 * np.array(job["scores"])
    ours = COMET(job["folder"]).segment_scores(
        texts["mt"], [texts["ref"]], sources=texts.get("src")
    )
    assert np.ptp(expected) > 0.5  # A model that ignored its input would prove nothing.
    assert ours == pytest.approx(expected, abs=0.001)


def test_the_published_model_gives_the_scores_of_wmt23(data):
    try:
        metric = COMET()
    except OSError as error:
        pytest.skip(str(error))
    with gzip.open(data / "modern/test/mqm-wmt23.en-de.tsv.gz", "rt", encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        chosen = [row for row in islice(rows, 0, 4000, 200) if row["comet22"]]
    hypotheses, references, sources, published = (
        [row[column] for row in chosen] for column in ("hyp", "ref", "src", "comet22")
    )
    scores = metric.segment_scores(hypotheses, [references], sources=sources)
    # The margin is wider, as we do not know in what arithmetic those scores were computed.
    assert scores == pytest.approx(100 * np.array(published, float), abs=0.1)
