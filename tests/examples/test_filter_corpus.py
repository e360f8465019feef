"""The corpus filter keeps translations, unchanged, and drops noise."""

import io
import runpy
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "filter_corpus.py"


def test_it_keeps_translations_and_drops_noise(monkeypatch, capsysbinary):
    source = "The train to Hamburg leaves from platform 7 today."
    targets = [
        "Der Zug nach Hamburg fährt heute von Gleis 7 ab.",
        source,
        "Le train pour Hambourg part aujourd'hui de la voie 7.",
        "Im Jahr 1987 gab es dort noch 350 kleine Bäckereien.",
    ]
    lines = [f"{source}\t{target}\r\n".encode() for target in targets]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"".join(lines) + b"\n")))
    runpy.run_path(EXAMPLE)["main"]("de")
    assert capsysbinary.readouterr().out == lines[0]
