"""Fits the vote's classifiers."""

import warnings
from zlib import crc32

import numpy as np
from scipy.optimize import minimize
from sklearn.kernel_approximation import Nystroem
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from vecmetric.core.deduplication import distinct_statistics
from vecmetric.io.judgments import Judgments, Rankings, Scores
from vecmetric.io.judgments.kinds import number_keys
from vecmetric.io.store import Arrays
from vecmetric.metrics.vote import classifiers
from vecmetric.metrics.vote.tally import VOTES, Tally
from vecmetric.text.typography import normalize
from vecmetric.train.agreement import pair_accuracy
from vecmetric.train.options import Options

_PARTNERS = 8  # Random partners for a row that has no rival translation of its own source.
# The SVM: the points of Nyström's approximation, and the RBF kernel's gamma times the inputs.
_LANDMARKS, _GAMMA = 64, 0.02
# The network is small and strongly regularised, as the labels are noisy.
_HIDDEN_UNITS, _EPOCHS, _WEIGHT_DECAY = 8, 50, 0.3


def fit(
    classifier: str,
    tally: Tally,
    sets: list[Judgments],
    start: Arrays | None,
    options: Options,
) -> Arrays | None:
    """The arrays that `classifiers.probabilities` reads, with the voters' `weights`.

    The result is `None` if a fit without some held-out references does worse on them than `start`.
    """
    rng, seed = np.random.default_rng(options.seed), options.seed
    pairs = [_voted_pairs(tally, judged, rng) for judged in sets]
    first, second, labels, references = map(np.concatenate, zip(*pairs, strict=True))
    differ = (first != second).any(axis=1)  # The others tie by rule.
    first, second, labels, references = (a[differ] for a in (first, second, labels, references))
    model = _fit(classifier, first, second, labels, seed)
    if start is None:
        return model
    distinct, numbers = np.unique(references, return_inverse=True)
    held = rng.permutation(len(distinct)) < np.ceil(options.validation * len(distinct))
    sides = held[numbers.reshape(-1, 2)]
    training, checked = ~sides.any(axis=1), sides.all(axis=1) & (labels != 0)
    if not checked.any():
        return model
    try:
        trial = _fit(classifier, first[training], second[training], labels[training], seed, False)
    except ValueError:  # Too few judgments to spare any.
        return model
    gaps = (first - second)[checked] * labels[checked, None]
    old, new = (pair_accuracy(gaps @ arrays["weights"]) for arrays in (start, trial))
    return model if new >= old else None


def _fit(
    classifier: str,
    first: np.ndarray,
    second: np.ndarray,
    labels: np.ndarray,
    seed: int,
    warn: bool = True,
) -> Arrays:
    if not labels.any():
        raise ValueError(
            "there is nothing to learn from: the judgments need translations that people rated "
            "differently and that the voters tell apart"
        )
    linear = classifiers.features("logistic", {}, first, second)
    if classifier == "logistic":
        weights, tie = _vote_weights(*linear, labels, warn)
        return {"weights": weights, "tie": tie}
    inputs = np.vstack([classifiers.pair_inputs(*p) for p in ((first, second), (second, first))])
    spread = inputs.std(axis=0)
    model = {"mean": inputs.mean(axis=0), "scale": np.where(spread > 1e-9, spread, 1)}
    scaled, classes = (inputs - model["mean"]) / model["scale"], np.append(labels, -labels)
    model |= (_svm if classifier == "svm" else _network)(scaled, classes, seed)
    odd, even = classifiers.features(classifier, model, first, second)
    model["lean"], model["tie"] = _regress(odd, even, labels)
    # A score for one hypothesis alone: the weighted vote that best imitates the classifier.
    model["weights"] = _vote_weights(*linear, np.sign(odd[:, 0]).astype(np.int64), warn)[0]
    return model


def _voted_pairs(
    tally: Tally, judged: Judgments, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """The votes for each side, `(pairs, voters)`; the labels; and both references' hashes."""
    if judged.references is None:
        raise ValueError("the vote needs references: add a ref column to the judgments")
    references = np.array([crc32(normalize(r).encode(errors="replace")) for r in judged.references])
    if isinstance(judged, Rankings):
        texts = judged.first + judged.second, judged.references * 2
        rows = distinct_statistics(tally, *texts, judged.sources and judged.sources * 2)
        first, second = np.split(rows[:, VOTES], 2)
        return first, second, judged.labels, np.column_stack([references, references])
    rows = distinct_statistics(tally, judged.hypotheses, judged.references, judged.sources)
    a, b = judged.pairs()
    # Pairs across sources mostly teach that long ones score lower, so they are a last resort.
    if np.count_nonzero(judged.scores[a] != judged.scores[b]) < len(judged) / 2:
        a, b = np.hstack([(a, b), _random_pairs(judged, rng)])
    labels = np.sign(judged.scores[a] - judged.scores[b]).astype(np.int64)
    return rows[a, VOTES], rows[b, VOTES], labels, references[np.column_stack([a, b])]


def _random_pairs(judged: Scores, rng: np.random.Generator) -> np.ndarray:
    """`(2, pairs)` row numbers, each pair within one language pair, whose scores share a scale.

    Direct assessments often rate one translation of a source, and so give few pairs of their own.
    """
    groups = number_keys(judged.language_pairs or [""] * len(judged))
    shuffles = [np.lexsort((rng.random(len(groups)), groups)) for _ in range(_PARTNERS + 1)]
    return np.hstack([(shuffles[0], partners) for partners in shuffles[1:]])


def _vote_weights(
    odd: np.ndarray, even: np.ndarray, labels: np.ndarray, warn: bool
) -> tuple[np.ndarray, np.ndarray]:
    """`_regress`, but where no voter agrees with the labels, all of them count against."""
    for sign in (1, -1):
        weights, tie = _regress(sign * odd, even, labels)
        if weights.any():
            return sign * weights, tie
        if warn:
            warnings.warn(
                "no voter agrees with these judgments: check that a higher score, or a label of 1 "
                "for hyp1, means better",
                stacklevel=2,
            )
    raise ValueError("there is nothing to learn from: the judgments cancel each other out")


def _regress(
    odd: np.ndarray, even: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Multinomial logistic regression (L2, C = 1): the weights of the lean, and of a tie.

    scikit-learn's cannot keep the lean's weights from going negative, as those of voters that
    overlap do. A negative weight would let a worse hypothesis outscore a copy of the reference.
    """
    truth, split = labels[:, None] == (1, 0, -1), odd.shape[1]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = classifiers.log_chances(odd @ weights[:split], even @ weights[split:])
        error = np.exp(logs) - truth
        gradient = np.append((error[:, 0] - error[:, 2]) @ odd, error[:, 1] @ even)
        return weights @ weights / 2 - logs[truth].sum(), gradient + weights

    bounds = [(0, None)] * split + [(None, None)] * even.shape[1]
    found = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    return found.x[:split], found.x[split:]


def _svm(inputs: np.ndarray, classes: np.ndarray, seed: int) -> Arrays:
    """An RBF SVM (C = 1) for each class against the rest, on Nyström's approximation.

    Noisy labels make nearly every pair a support vector of the exact one, whose training is then
    quadratic and whose model is the training set.
    """
    gamma, count = _GAMMA / inputs.shape[1], min(_LANDMARKS, len(inputs))
    kernel = Nystroem(gamma=gamma, n_components=count, random_state=seed).fit(inputs)
    mapped = kernel.transform(inputs)
    output, bias = np.zeros((count, 3)), np.full(3, -1.0)
    for column, label in enumerate((1, 0, -1)):
        if label in classes:
            svm = LinearSVC(dual=False, random_state=seed).fit(mapped, classes == label)
            output[:, column] = kernel.normalization_.T @ svm.coef_[0]
            bias[column] = svm.intercept_[0]
    return {
        "landmarks": kernel.components_,
        "gamma": np.array([gamma]),
        "output": output,
        "output_bias": bias,
    }


def _network(inputs: np.ndarray, classes: np.ndarray, seed: int) -> Arrays:
    network = MLPClassifier(
        (_HIDDEN_UNITS,),
        "tanh",
        alpha=_WEIGHT_DECAY,
        batch_size=min(len(inputs) // 100 + 1, 512),  # A small set needs its updates too.
        random_state=np.random.RandomState(seed),
    )
    for _ in range(_EPOCHS):
        # Negated, the classes sort into the order 1, 0, -1; named, they exist without any tie.
        network.partial_fit(inputs, -classes, classes=(-1, 0, 1))
    (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
    return {
        "hidden": hidden,
        "hidden_bias": hidden_bias,
        "output": output,
        "output_bias": output_bias,
    }
