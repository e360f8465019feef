"""JoeyNMT with a vecmetric metric in its validation log, choosing its checkpoints.

    python examples/joeynmt_train.py mlp train config.yaml

JoeyNMT has a closed list of metrics, so this wraps two of its functions and then runs its command
line with the arguments after the metric's name.
"""

import sys

from joeynmt import config, prediction
from joeynmt.__main__ import main

from vecmetric.panel import Panel

panel = Panel(sys.argv.pop(1))
[(name, metric)] = panel.metrics.items()
evaluate, parse_train_args = prediction.evaluate, config.parse_train_args


def evaluate_more(scores, hypotheses, data, args):
    scores, references = evaluate(scores, hypotheses, data, args)
    return scores | panel(hypotheses[:: args.n_best], [references]), references


def select_by_metric(*args):
    choice = {"early_stopping_metric": name, "minimize_metric": not metric.higher_is_better}
    return parse_train_args(*args)._replace(**choice)


prediction.evaluate, config.parse_train_args = evaluate_more, select_by_metric
if __name__ == "__main__":
    main()
