"""The arithmetic of `AlignHead` and `AlignedDistance`, whose docstrings give the equations.

Each function takes NumPy arrays or torch tensors, with an entry for each token or pair. The kernels
that score compile these same functions for single numbers.
"""

from typing import Any

from vecmetric.formulas.arrays import at_most, exp, log, relu, softplus

_ROUNDING = 1e-5  # Equal texts differ by less than this in float32, and must cost exactly nothing.
_HEAD_SMOOTHING_TOKENS = 4  # Keeps one error from costing a short sentence everything.
_LEAST_WEIGHT = 0.01  # No token can be ignored altogether, so no sum of weights is zero.
_HALF_EVIDENCE = 0.05  # The evidence of an error at which a token pays half of its fixed cost.
# These set the scale of an untrained head, whose layers give about 0. Saved models depend on them.
_RATE_BIAS = 0.5  # softplus(0.5) is about 1: weights and rates start as neutral factors.
_FIXED_BIAS = -3  # softplus(-3) is about 0.05: fixed costs start small.
_GAIN = 1.2  # The distance at a mean cost of 1.
_PAIR_DAMPING = 0.6  # Slows the pair's network, which sits in an exponent.
_KNEE = 1.0  # Nearly all real translations are closer than this distance, a score of 37.

_SMOOTHING_TOKENS = 8  # People forgive a short sentence more, so its mean takes in perfect tokens.
_REFERENCE_WEIGHT = 1.5  # Recall agrees with people better than precision does.
_EXPONENT = 0.6  # Makes the mean squared distance about linear in people's scores.


def with_context(before: Any, at: Any, after: Any, context: float) -> Any:
    """A value at a link, averaged with those at its two diagonal neighbours."""
    return (1 - 2 * context) * at + context * (before + after)


# `AlignHead`.


def token_weight(size: Any, output: Any) -> Any:
    """`size` is the root mean square of the token's vector: in a table, rare tokens' is larger."""
    return size * softplus(output + _RATE_BIAS) + _LEAST_WEIGHT


def centred(cosine: Any) -> Any:
    """Maps a cosine from its usual range to about -1 to 1, as an input of the network."""
    return 2 * cosine - 1


def magnified(cosine: Any) -> Any:
    """Magnifies cosines above 7/8, so that the network can tell near from exact matches."""
    return relu(8 * cosine - 7)


def token_cost(weight: Any, cosine: Any, not_mutual: Any, rate: Any, fixed: Any) -> Any:
    """`cosine` includes the context, and `fixed` the token's disfluency."""
    mismatch = relu(1 - _ROUNDING - cosine)
    evidence = mismatch + not_mutual
    proportional = weight * mismatch * softplus(rate + _RATE_BIAS)
    return proportional + evidence / (evidence + _HALF_EVIDENCE) * softplus(fixed + _FIXED_BIAS)


def head_distance(
    cost: Any, divisor: Any, length: Any, chrf: Any, scale: Any, shape: tuple[Any, Any, Any]
) -> Any:
    """`length` is the reference's, `scale` the output of a format 1 model's network over the pair,
    and `shape` the parameters `curve`, `lexical` and `tail`."""
    curve, lexical, tail = shape
    mean = length / (length + _HEAD_SMOOTHING_TOKENS) * cost / divisor
    distance = _GAIN * mean * exp(_PAIR_DAMPING * scale + abs(curve) * log(mean + 1e-6))
    # Squared, so that near a copy the tokens' costs decide, and not their spelling.
    distance = distance + lexical * relu(1 - _ROUNDING - chrf) ** 2
    return distance + abs(tail) * relu(distance - _KNEE) ** 2


def head_score(distance: Any) -> Any:
    return 100 * exp(-distance)


# `AlignedDistance`.


def link_weight(length: Any, in_reference: Any) -> Any:
    """`length` is that of the token's vector, and `in_reference` is 0 or 1."""
    return length**2 * (1 + (_REFERENCE_WEIGHT - 1) * in_reference)


def squared_cosine_distance(cosine: Any) -> Any:
    return relu(1 - cosine) ** 2


def link_cost(square: Any, not_mutual: Any, unrelated: Any, unreturned: float) -> Any:
    """`square` is the squared distance to the partner, with its context."""
    relative = square / unrelated**2
    return relative + unreturned * relu(1 - relative) * not_mutual


def aligned_distance(mean: Any, tokens: Any, unrelated: Any) -> Any:
    """`mean` is the mean cost of the pair's `tokens`."""
    tokens = 2 * _SMOOTHING_TOKENS + relu(tokens - 2 * _SMOOTHING_TOKENS)
    added = _SMOOTHING_TOKENS * at_most(mean, 1) ** 4
    smoothed = mean * (tokens + added) / (tokens + _SMOOTHING_TOKENS)
    return unrelated * (smoothed + 1e-12) ** _EXPONENT
