"""Human judgments of translations: what they are, and how they are read from files."""

from vecmetric.io.judgments.kinds import Judgments, Rankings, Scores, judgment_sets
from vecmetric.io.judgments.reading import read_judgments, read_system_scores

__all__ = [
    "Judgments",
    "Rankings",
    "Scores",
    "judgment_sets",
    "read_judgments",
    "read_system_scores",
]
