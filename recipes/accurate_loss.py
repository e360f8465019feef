"""What the training of `accurate` lowers. Tensors have a first axis for the head's three modes.

A hypothesis's quality is `q = -log(rate / 0.25)`, for the head's cost rate: 0 is a usual output.
"""

from dataclasses import replace

import numpy as np
import torch
from accurate_examples import EDITS
from torch.nn import functional

from vecmetric.formulas.soft_align_head import costs_of_all_modes

_USUAL_RATE, _LEAST_RATE = 0.25, 0.004  # The second keeps the logarithm finite at a copy.
_MODE_WEIGHTS = (1.0, 0.7, 1.0)
_EXAMPLES = 7  # About as many as a step has.
_SHARPNESS = 4  # A gap of one standard deviation in the labels is a 98% preference.
_SLOPES = (1.5, 0.75, 0.75)  # Where those of the teachers, MQM and direct assessment start.
# The weights of the terms beside the order of rated outputs. On the development data the ones that
# are made by rule cost pair accuracy, and a deeper floor cost most, so they are kept low.
_SCORES, _ASSESSMENTS, _SPANS, _EDITS, _EDITED_OUTPUTS, _FLOOR = 0.6, 0.5, 0.9, 0.7, 0.2, 0.15
_FLOOR_QUALITY = -1.5  # The source and unrelated text should have at most this quality.
_ADDITION_MARGIN = 0.4  # The quality that a repeated or added sentence should cost.


def label_parameters(names):
    """The lines from quality to each kind of label. They are learned along, and then dropped."""
    return {
        "label.level": np.zeros((len(names), 2)),
        "label.slope": np.full((3, 3), -0.3),
        "label.length": np.zeros(2),
        "label.span": np.array([[1.0, -0.5]] * 3),
    }


def batch_loss(head, parameters, embed, examples, names, random):
    """The loss, and for each pair that the teacher orders, whether each mode agrees."""
    embedded = embed([text for example in examples for text in example.texts])
    tokens = iter(np.split(embedded.ids, embedded.offsets[1:-1]))
    texts = [[next(tokens) for _ in example.texts] for example in examples]
    extras = [_free_hypotheses(i, examples, texts, random) for i in range(len(examples))]
    rows = [
        (hypothesis, reference, source)
        for (source, reference, *own), extra in zip(texts, extras, strict=True)
        for hypothesis in (*own, *extra.values())
    ]
    encoded = head.encode(parameters, embedded)
    sides = [_with_tokens(encoded, side) for side in zip(*rows, strict=True)]
    modes = costs_of_all_modes(parameters, *sides)
    quality = -((torch.stack([mode.rate for mode in modes]) + _LEAST_RATE) / _USUAL_RATE).log()
    costs = torch.stack([mode.hypothesis for mode in modes]).split([len(r[0]) for r in rows], 1)

    total, agreements, first = 0, [torch.zeros(3, 0)], 0
    for example, (_, reference, *own), extra in zip(examples, texts, extras, strict=True):
        count = len(own) + len(extra)
        q, spans = quality[:, first : first + count], costs[first : first + count]
        loss = _label_loss(parameters, example, q, names, len(reference), agreements)
        loss = loss + _rule_loss(example, q, extra) + _span_loss(parameters, example, spans)
        total += loss @ torch.tensor(_MODE_WEIGHTS if example.source else (1.0, 0.0, 0.0)).to(q)
        first += count
    return total / _EXAMPLES, torch.cat(agreements, dim=1)


def _with_tokens(encoded, texts):
    offsets = np.cumsum([0, *map(len, texts)])
    return replace(
        encoded, texts=replace(encoded.texts, ids=np.concatenate(texts), offsets=offsets)
    )


def _free_hypotheses(i, examples, texts, random):
    """Bad hypotheses that need no encoding, as they are put together from the batch's texts."""
    example, (source, _, first, *_) = examples[i], texts[i]
    others = [k for k, other in enumerate(examples) if other.reference != example.reference]
    alike = [k for k in others if examples[k].language == example.language]
    if not others:
        return {}
    unrelated, extra = random.choice(texts[random.choice(alike or others)][2:]), {}
    if example.source and len(source) > 4 and example.source not in example.texts[1:]:
        extra["worthless"] = random.choice([source, unrelated])
    if random.random() < 0.5:
        parts = random.choice([(first, first), (first, unrelated), (unrelated, first)])
        extra["addition"] = np.concatenate(parts)
    return extra


def _label_loss(parameters, example, q, names, length, agreements):
    """Huber loss on the labels, and cross-entropy between their preferences and the model's."""
    loss, assessed = q.new_zeros(3), example.name.startswith("da")
    for kind, labels in enumerate((example.teacher, example.human)):
        rated = np.flatnonzero(np.isfinite(labels))
        if not len(rated):
            continue
        y, scale = torch.tensor(labels[rated]).to(q), kind + assessed
        z = _SLOPES[scale] * parameters["label.slope"][:, scale, None].exp() * q[:, rated]
        fitted = z + parameters["label.level"][names.index(example.name), kind]
        if not assessed:  # These labels fall with a segment's length, where the rate does not.
            fitted = fitted + parameters["label.length"][kind] * np.log((length + 4) / 30)
        errors = functional.huber_loss(fitted, y.expand_as(z), reduction="none").mean(dim=1)
        loss = loss + (_ASSESSMENTS if assessed else _SCORES) * errors
        if len(y) > 1 and not assessed:
            i, j = torch.triu_indices(len(y), len(y), 1)
            gaps, wanted = _SHARPNESS * (z[:, i] - z[:, j]), _SHARPNESS * (y[i] - y[j])
            loss = loss + min(1, len(y) / 5) * _cross_entropy(gaps, wanted.sigmoid())
            if kind == 0:
                agreements.append((gaps * wanted > 0)[:, wanted != 0].float().cpu())
    return loss


def _rule_loss(example, q, extra):
    loss = q.new_zeros(3)
    if example.orders:
        better, worse = np.array(example.orders).T
        gaps = q[:, better] - q[:, worse]
        # Near a copy the rate is small, so one edit changes its logarithm more.
        weight, sharpness = (_EDITS, 5) if example.name == EDITS else (_EDITED_OUTPUTS, 10)
        loss = loss + weight * functional.softplus(-sharpness * gaps).mean(dim=1)
    for place, kind in enumerate(extra, len(example.hypotheses)):
        limit = _FLOOR_QUALITY
        if kind == "addition":
            limit = (q[:, 0].detach() - _ADDITION_MARGIN).clamp(max=-0.5)
        excess = (q[:, place] - limit).relu()
        loss = loss + _FLOOR * functional.huber_loss(excess, 0 * excess.detach(), reduction="none")
    return loss


def _span_loss(parameters, example, costs):
    """A token's cost should tell whether a rater marked it, so that errors can be shown."""
    if not example.errors:
        return 0
    own = torch.cat([costs[place] for place in example.errors], dim=1)
    marked = torch.tensor(np.concatenate(list(example.errors.values()))).to(own)
    slope, level = parameters["label.span"].T[:, :, None]
    return _SPANS * _cross_entropy(slope * (own + 0.01).log() + level, marked)


def _cross_entropy(logits, targets):
    expanded = targets.expand_as(logits)
    return functional.binary_cross_entropy_with_logits(logits, expanded, reduction="none").mean(1)
