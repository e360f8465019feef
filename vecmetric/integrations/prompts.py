"""Cuts the prompt from the token ids that a decoder-only model generates."""

Rows = list[list[int]]
"""Token ids by segment. The trainer pads and masks them with -100, which is no token."""


def without_prompts(outputs: Rows, labels: Rows, inputs: Rows | None, pad: int | None) -> Rows:
    """The answers, or `outputs` itself if they do not start with prompts.

    A prompt is the model's input where all outputs start with theirs. Failing that, it is as long
    as the masked start of the label, where all labels have one.
    """
    if inputs is not None and len(inputs) == len(outputs):
        prompts, written = ([_tokens(row, pad) for row in side] for side in (inputs, outputs))
        pairs = list(zip(prompts, written, strict=True))
        if all(output[: len(prompt)] == prompt for prompt, output in pairs):
            answers = [output[len(prompt) :] for prompt, output in pairs]
            if not all(map(_ends_with, prompts, (_tokens(row, pad) for row in labels))):
                return answers
            if any(answers):
                raise ValueError(
                    "the evaluation set's input_ids end with the labels, so the model is shown "
                    "each reference and generates what comes after it: for evaluation, put the "
                    "prompt alone in input_ids"
                )
    starts = [next((k for k, i in enumerate(row) if i >= 0), len(row)) for row in labels]
    if all(starts):
        return [row[start:] for row, start in zip(outputs, starts, strict=True)]
    return outputs


def _tokens(row: list[int], pad: int | None) -> list[int]:
    """The ids less -100, and less the padding at their end."""
    tokens = [i for i in row if i >= 0]
    while tokens and tokens[-1] == pad:
        tokens.pop()
    return tokens


def _ends_with(tokens: list[int], end: list[int]) -> bool:
    return bool(end) and tokens[-len(end) :] == end
