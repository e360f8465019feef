"""Users' functions for `FunctionMetric`, in a module that other processes can import."""


def shared_words(hypotheses, references, sources):
    """The share of the reference's words that the hypothesis has, from 0 to 100."""
    sides = ([set(text.split()) for text in texts] for texts in (hypotheses, references))
    return [100 * len(h & r) / max(len(r), 1) for h, r in zip(*sides, strict=True)]


def length_gap(hypotheses, references, sources):
    """The summed difference in length from each text that is given. Lower is better."""
    others = [texts for texts in (references, sources) if texts is not None]
    return [
        sum(abs(len(hypothesis) - len(text)) for text in texts)
        for hypothesis, *texts in zip(hypotheses, *others, strict=True)
    ]
