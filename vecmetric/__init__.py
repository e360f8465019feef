"""Machine translation metrics that plug in wherever sacreBLEU does.

Each name is imported on first use, so `import vecmetric` loads no heavy library.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from vecmetric.drop_in import Finder, sacrebleu_names
from vecmetric.version import __version__

if TYPE_CHECKING:
    from vecmetric.compat import *  # noqa: F403
    from vecmetric.core.batch import Batch as Batch
    from vecmetric.core.mean_metric import MeanMetric as MeanMetric
    from vecmetric.core.mean_metric import mean_rows as mean_rows
    from vecmetric.core.metric import Metric as Metric
    from vecmetric.core.prepared_metric import PreparedMetric as PreparedMetric
    from vecmetric.io.judgments import read_judgments as read_judgments
    from vecmetric.metrics.comet import COMET as COMET
    from vecmetric.metrics.function import FunctionMetric as FunctionMetric
    from vecmetric.metrics.lexical.bleu import BLEU as BLEU
    from vecmetric.metrics.lexical.chrf import CHRF as CHRF
    from vecmetric.metrics.lexical.meteor import METEOR as METEOR
    from vecmetric.metrics.lexical.rouge import ROUGEL as ROUGEL
    from vecmetric.metrics.lexical.ter import TER as TER
    from vecmetric.metrics.loading import load as load
    from vecmetric.metrics.vector.distance import VecDistanceMetric as VecDistanceMetric
    from vecmetric.metrics.vector.mlp import VecMLPMetric as VecMLPMetric
    from vecmetric.metrics.vector.qe import VecQEMetric as VecQEMetric
    from vecmetric.metrics.vote import BleuMeteorRougeVote as BleuMeteorRougeVote
    from vecmetric.ranking import rank as rank
    from vecmetric.significance import paired_test as paired_test
    from vecmetric.validator import Validator as Validator

_EXPORTS = {
    "vecmetric.metrics": "BLEU CHRF TER METEOR ROUGEL SentenceBLEU VecDistanceMetric VecMLPMetric "
    "VecQEMetric BleuMeteorRougeVote COMET",
    "vecmetric.metrics.function": "FunctionMetric",
    "vecmetric.core.batch": "Batch",
    "vecmetric.core.metric": "Metric",
    "vecmetric.core.mean_metric": "MeanMetric mean_rows",
    "vecmetric.core.prepared_metric": "PreparedMetric",
    "vecmetric.compat": "corpus_bleu raw_corpus_bleu sentence_bleu corpus_chrf sentence_chrf "
    "corpus_ter sentence_ter",
    "vecmetric.correlation": "correlate correlate_systems",
    "vecmetric.io.judgments": "read_judgments",
    "vecmetric.metrics.loading": "load",
    "vecmetric.ranking": "rank",
    "vecmetric.significance": "paired_test",
    "vecmetric.validator": "Validator",
    "sacrebleu": "smart_open SACREBLEU_DIR DATASETS download_test_set get_source_file "
    "get_reference_files get_available_testsets get_langpairs_for_testset extract_word_ngrams "
    "extract_char_ngrams",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

__all__ = ["__version__", *_HOMES]

sys.meta_path.insert(0, Finder())
# The build reads version.py, so that file imports nothing itself.
vars(sys.modules["vecmetric.version"])["__getattr__"] = sacrebleu_names("vecmetric.version")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        return sacrebleu_names(__name__)(name)
    return globals().setdefault(name, getattr(import_module(_HOMES[name]), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
