"""The classifiers at work: from the votes for two hypotheses to the chances of each class.

Each ends in a multinomial logistic regression that treats the two sides alike:

    P(first is better, tie, second is better) = softmax(lean, tie, -lean)

`lean` is the preference for the first side, and is linear in the `odd` features, which change sign
when the sides swap. `tie` is linear in the `even` ones, which do not. Under "logistic" these are
the differences and the sums of the votes. The SVM and the network put their own margins in the
votes' place, and the regression only turns those into probabilities (Platt scaling).
"""

import numpy as np

from vecmetric.io.store import Arrays
from vecmetric.metrics.vote.tally import VOTES

CLASSIFIERS = ("logistic", "svm", "ann")
_ROWS_AT_ONCE = 4096  # Bounds the memory of the hidden units.


def probabilities(
    classifier: str, model: Arrays, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """`(n, 3)` for the classes 1, 0 and -1, from two `(n, 2 + voters)` arrays of a tally's rows.

    With no lean to either side, as between equal votes, a tie gets at least one chance in two.
    """
    gap = (first[:, 0] - second[:, 0]) / 100
    odd, even = features(classifier, model, first[:, VOTES], second[:, VOTES])
    if classifier == "logistic":
        # Equal to `odd @ weights`, and in this form it cannot disagree with the scores.
        lean = gap * abs(model["weights"].sum())
    else:
        lean = odd[:, 0] * model["lean"][0]
        # The ends of the scale are rare in training, and a copy must not lose nor a blank win.
        at_end = np.isin(first[:, 0], (0, 100)) | np.isin(second[:, 0], (0, 100))
        lean = np.where(at_end, np.abs(lean) * np.sign(gap), lean)
    tie = even @ model["tie"]
    return np.exp(log_chances(lean, np.where(lean == 0, np.maximum(tie, np.log(2)), tie)))


def verdicts(chances: np.ndarray) -> np.ndarray:
    """The likeliest class of each row."""
    win, tie, loss = chances.T
    return np.sign(win - loss).astype(np.int64) * (np.maximum(win, loss) > tie)


def log_chances(lean: np.ndarray, tie: np.ndarray) -> np.ndarray:
    total = np.logaddexp(np.logaddexp(lean, -lean), tie)
    return np.column_stack([lean, tie, -lean]) - total[:, None]


def features(
    classifier: str, model: Arrays, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From `(n, voters)` votes: what changes sign when the sides swap, and what does not."""
    if classifier == "logistic":
        odd, even = first - second, first + second
    else:
        ahead = _margins(classifier, model, first, second)
        behind = _margins(classifier, model, second, first)
        win, tie, loss = (ahead + behind[:, ::-1]).T
        odd, even = (win - loss)[:, None], 2 * tie - (win + loss)
    return odd, np.column_stack([even, np.ones(len(even))])


def pair_inputs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Both sides' votes as differences and sums: the differences are small, and matter most."""
    return np.hstack([first - second, first + second])


def hidden_units(classifier: str, model: Arrays, inputs: np.ndarray) -> np.ndarray:
    """The network's hidden layer, or the SVM's kernel against each of its landmarks."""
    scaled = (inputs - model["mean"]) / model["scale"]
    if classifier == "ann":
        return np.tanh(scaled @ model["hidden"] + model["hidden_bias"])
    landmarks = model["landmarks"]
    squares = (scaled**2).sum(axis=1, keepdims=True) + (landmarks**2).sum(axis=1)
    return np.exp(-model["gamma"] * (squares - 2 * scaled @ landmarks.T))


def _margins(classifier: str, model: Arrays, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    parts = np.array_split(pair_inputs(first, second), len(first) // _ROWS_AT_ONCE + 1)
    units = (hidden_units(classifier, model, part) for part in parts)
    return np.vstack([part @ model["output"] for part in units]) + model["output_bias"]
