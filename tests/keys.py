from vecmetric.metrics import KEYS as ALL_KEYS
from vecmetric.metrics import metric_class

KEYS = [key for key in ALL_KEYS if metric_class(key).needs_references]
"""The metrics that score against references. `qe` and `comet` have tests of their own."""
