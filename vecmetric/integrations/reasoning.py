"""Separates a language model's answer from the reasoning that it writes first."""

import re

_NAMES = "think|thinking|thought|reasoning|seed:think"
# gpt-oss opens a channel for each part. Decoded without special tokens, that leaves "analysis" run
# into its first sentence, and "assistantfinal" before its answer.
_OPENING = re.compile(
    rf"<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|>analysis<\|message\|>|(?-i:\Aanalysis(?=[A-Z]))",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    rf"</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|channel\|>final<\|message\|>|assistantfinal",
    re.IGNORECASE,
)
_ANSWER_TAGS = re.compile(
    r"</?answer>|<\|(?:(?:begin|end)_of_solution|(?:start|end)_response|return)\|>", re.IGNORECASE
)


def has_reasoning(text: str) -> bool:
    return bool(_OPENING.search(text) or _CLOSING.search(text))


def without_reasoning(text: str, prompt: str = "") -> str:
    """`text` less its `<think>…</think>` blocks. A block that is never closed leaves nothing.

    Some chat templates open the block in the prompt, so a closing tag alone ends one too.
    Tags such as `<answer>` after a block are dropped, and the text in them is kept.
    """
    *closed, last = _CLOSING.split(text)
    prompt_opens = not closed and not _OPENING.split(f".{prompt}")[-1].strip()
    if prompt_opens or _OPENING.search(last):
        return ""
    before = [part[: tag.start()] for part in closed if (tag := _OPENING.search(part))]
    return "".join([*before, _ANSWER_TAGS.sub("", last)]).strip() if closed else text
