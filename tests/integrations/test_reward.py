import pytest

from vecmetric import BLEU
from vecmetric.integrations.trl import Reward

ANSWER = "Guten Tag"


@pytest.mark.parametrize(
    ("completion", "reward"),
    [
        (f"<think>A greeting.\nFormal.</think>\n\n{ANSWER}", 1),
        (f"<think>a</think><think>b</think>{ANSWER}", 1),
        (f"{ANSWER}<think>Done.</think>", 1),
        (f"The template opened this block.</think>{ANSWER}", 1),
        (f"[THINK]A greeting.[/THINK]{ANSWER}", 1),
        ([{"role": "assistant", "content": f"<think>a</think>{ANSWER}"}], 1),
        (f"<think>{ANSWER}", 0),
        (f"<think>a</think>{ANSWER}<think>Or rather", 0),
        (f"<think>{ANSWER}</think>", 0),
    ],
)
def test_reasoning_is_not_scored(completion, reward):
    assert Reward("chrf")([completion], reference=[ANSWER]) == [reward]


def test_a_block_that_the_prompt_opens_must_be_closed():
    completions, prompts = [ANSWER, f"a</think>{ANSWER}"], ["Good day<think>\n"] * 2
    assert Reward("chrf")(completions, prompts=prompts, reference=[ANSWER] * 2) == [0, 1]


def test_tags_that_the_reference_has_are_text():
    text = "Der Block beginnt mit <think>."
    assert Reward("chrf")([text], reference=[text]) == [1]


def test_extract_takes_the_whole_text():
    reward = Reward("chrf", extract=lambda text: text.partition("<think>Answer: ")[2] or None)
    assert reward([f"<think>Answer: {ANSWER}", ANSWER], reference=[ANSWER] * 2) == [1, 0]


def test_a_bleu_object_rewards_a_short_copy():
    metric = BLEU(trg_lang="de")
    assert Reward(metric)([ANSWER], reference=[ANSWER]) == [1]
    assert not metric.effective_order


def test_a_missing_cell_is_no_reference():
    references = [float("nan"), [ANSWER, float("nan")]]
    assert Reward("chrf")([ANSWER] * 2, reference=references) == [None, 1]


@pytest.mark.parametrize(
    "form",
    [
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
        "analysisWe need German.assistantfinal{}",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
        "<think>Hm.</think>\n<answer>{}</answer>",
    ],
)
def test_other_models_forms_of_reasoning_are_dropped(form):
    completions = [form.format("Guten Tag"), "analysisWe say Guten Tag", "analysis"]
    assert Reward("chrf")(completions, reference=["Guten Tag"] * 2 + ["analysis"]) == [1, 0, 1]
