"""The three main classes on the sample files: python examples/quickstart.py"""

from pathlib import Path

from vecmetric import BleuMeteorRougeVote, VecDistanceMetric, VecMLPMetric
from vecmetric.segments import read_segments

DATA = Path(__file__).parent / "data"
references = read_segments(DATA / "ref.en")
system_a = read_segments(DATA / "system-a.en")
system_b = read_segments(DATA / "system-b.en")

for metric in (VecDistanceMetric(), VecMLPMetric(), BleuMeteorRougeVote()):
    print(type(metric).__name__)

    # A corpus. References are [stream][segment], as in sacreBLEU.
    print("  system A:", metric.corpus_score(system_a, [references]))
    print("  system B:", metric.corpus_score(system_b, [references]))

    # One sentence, against a flat list of references.
    score = metric.sentence_score("The cat sat on the rug.", ["A cat was sitting on the mat."])
    print(f"  one sentence: {score.score:.1f}")

    # Segment by segment: 1 where A is better, -1 where B is.
    print("  A against B:", metric.compare(system_a, system_b, [references]).tolist())
    print("  signature:", metric.get_signature())
