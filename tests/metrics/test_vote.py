import pickle
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import vecmetric
from vecmetric import CHRF, METEOR, ROUGEL, BleuMeteorRougeVote, VecDistanceMetric, read_judgments
from vecmetric.io.judgments import Rankings, Scores
from vecmetric.metrics.vote import classifiers, fitting

FIXTURES = Path(__file__).parents[1] / "fixtures"


def garbled(rng, words):
    """A hypothesis with some words wrong, and the share that are right."""
    right = rng.random(len(words)) < rng.uniform(0.2, 1)
    return " ".join(np.where(right, words, "zzz")), right.mean()


@pytest.fixture(scope="module")
def rankings(sample):
    rng, rows = np.random.default_rng(0), []
    for reference in sample.references * 25:
        (first, a), (second, b) = (garbled(rng, reference.split()) for _ in range(2))
        gap = a - b + rng.normal(0, 0.03)
        rows.append((first, second, reference, np.sign(gap) * (abs(gap) > 0.12)))
    return Rankings(*zip(*rows, strict=True))


@pytest.fixture(scope="module", params=classifiers.CLASSIFIERS)
def vote(request, rankings):
    return BleuMeteorRougeVote(request.param).fit(rankings.take(slice(200)))


def sides(rankings):
    return rankings.first, rankings.second, [rankings.references]


def test_each_classifier_learns_all_three_classes(vote, rankings):
    held_out = rankings.take(slice(200, None))
    verdicts = vote.compare(*sides(held_out))
    assert (verdicts == held_out.labels).mean() > 0.7
    assert set(verdicts) == {1, 0, -1}
    assert list(vote.weights) == ["sentBLEU", "ROUGE-L", "METEOR"]
    assert sum(vote.weights.values()) == pytest.approx(1) and min(vote.weights.values()) >= 0


def test_probabilities_mirror_and_decide_compare(vote, rankings):
    first, second, references = sides(rankings)
    chances = vote.probabilities(first, second, references)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(chances, vote.probabilities(second, first, references)[:, ::-1])
    assert np.array_equal(1 - chances.argmax(axis=1), vote.compare(first, second, references))
    assert not vote.compare(first, first, references).any()
    alone = vote.probabilities(first[:1], second[:1], [references[0][:1]])
    assert alone[0] == pytest.approx(chances[0])


def test_the_ends_of_the_scale(vote, sample):
    references, blanks = [sample.references], [" "] * len(sample.references)
    assert set(vote.segment_scores(sample.references, references)) == {100}
    assert set(vote.segment_scores(blanks, references)) == {0}
    assert vote.sentence_score("Purple monkeys dance", sample.references[:1]).score < 5
    assert vote.compare(sample.references, sample.worse, references).min() >= 0
    assert vote.compare(blanks, sample.worse, references).max() <= 0


def test_scores_order_pairs_as_compare_does(vote, rankings):
    first, second, references = sides(rankings)
    gaps = vote.segment_scores(first, references) - vote.segment_scores(second, references)
    verdicts = vote.compare(first, second, references)
    agreement = (np.sign(gaps) == verdicts)[verdicts != 0].mean()
    assert agreement == 1 if vote.classifier == "logistic" else agreement > 0.95


def test_the_shipped_score_is_the_weighted_mean_of_the_voters(sample):
    vote, pair = BleuMeteorRougeVote(), (sample.worse[0], sample.references[:1])
    scorers = vecmetric.sentence_bleu, ROUGEL().sentence_score, METEOR().sentence_score
    votes = [scorer(*pair).score for scorer in scorers]
    score = vote.sentence_score(*pair)
    assert list(score.votes.values()) == pytest.approx(votes)
    assert score.score == pytest.approx(np.dot(votes, list(vote.weights.values())))
    assert score.name == "Vote"


@pytest.mark.parametrize("language", ["", "zh-CN", "ja", "ko", "th"])
def test_unspaced_text_gets_partial_credit_with_no_other_package(language):
    vote = BleuMeteorRougeVote(trg_lang=language)
    assert 30 < vote.sentence_score("我今天很高兴", ["我今天很开心"]).score < 80


def test_grid_best_reference_and_composed_text(sample):
    vote = BleuMeteorRougeVote()
    hypotheses, references = [*sample.worse[:3], "", "cafe\u0301"], [*sample.references[:3], "café"]
    grid = vote.pairwise_scores(hypotheses, references)
    single = [[vote.sentence_score(h, [r]).score for r in references] for h in hypotheses]
    assert grid == pytest.approx(np.array(single))
    assert [vote.sentence_score(h, references).score for h in hypotheses] == pytest.approx(
        grid.max(1)
    )
    assert grid[-1, -1] == 100


def test_the_regression_is_scikit_learns_on_both_orders():
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 3000, 3))
    gaps = (first - second) @ (1, 2, 3) + rng.logistic(size=3000)
    labels = np.sign(gaps).astype(int) * (np.abs(gaps) > first.sum(1) / 3)
    odd, even = classifiers.features("logistic", {}, first, second)
    weights, tie = fitting._regress(odd, even, labels)
    both = np.block([[first, second], [second, first]])
    oracle = LogisticRegression(tol=1e-8).fit(both, np.append(labels, -labels))
    ours = np.exp(classifiers.log_chances(odd @ weights, even @ tie))
    assert ours == pytest.approx(oracle.predict_proba(both[:3000])[:, ::-1], abs=0.01)


@pytest.mark.parametrize("classifier", classifiers.CLASSIFIERS)
def test_fit_on_scores_repeats_and_leaves_global_generators_alone(classifier, sample):
    rng, references = np.random.default_rng(1), sample.references * 2
    hypotheses, quality = zip(*(garbled(rng, r.split()) for r in references), strict=True)
    scores = Scores(hypotheses, references, quality, segment_ids=range(len(references)))
    before = pickle.dumps((np.random.get_state(), random.getstate()))
    votes = [BleuMeteorRougeVote(classifier).fit(scores) for _ in range(2)]
    assert pickle.dumps((np.random.get_state(), random.getstate())) == before
    assert str(votes[0].get_signature()) == str(votes[1].get_signature())
    assert np.corrcoef(votes[0].segment_scores(hypotheses, [references]), quality)[0, 1] > 0.9


def test_reversed_labels_are_learned_with_a_warning(rankings):
    reverse = replace(rankings, labels=-rankings.labels)
    with pytest.warns(UserWarning, match="no voter agrees"):
        vote = BleuMeteorRougeVote().fit(reverse)
    assert (vote.compare(*sides(reverse)) == reverse.labels).mean() > 0.7
    scores = vote.segment_scores(rankings.first, [rankings.references])
    assert scores.min() >= 0 and scores.max() <= 100


def test_any_voters_are_saved_with_the_vote(rankings, sample, tmp_path):
    few = rankings.take(slice(100))
    trained = VecDistanceMetric(pooling="mean", distance="seuclidean").fit(few, progress=False)
    voters = ["ter", CHRF(word_order=2, references=[["cached"]]), METEOR(0.5), trained]
    vote = BleuMeteorRougeVote("svm", voters, trg_lang="de").fit(few)
    assert (vote.compare(*sides(few)) == few.labels).mean() > 0.7
    vote.save(tmp_path)
    trained.fit(rankings, progress=False)
    for again in (vecmetric.load(tmp_path), pickle.loads(pickle.dumps(vote))):
        assert np.array_equal(again.probabilities(*sides(few)), vote.probabilities(*sides(few)))
        assert str(again.get_signature()) == str(vote.get_signature())
        assert again.name == vote.name != "Vote"
    cached = vecmetric.load(tmp_path, references=[sample.references])
    expected = vote.corpus_score(sample.worse, [sample.references]).score
    assert cached.corpus_score(sample.worse, None).score == expected


def test_a_live_backend_goes_back_to_its_own_voter(rankings, sample, tmp_path):
    from gensim.models import KeyedVectors

    words = sorted({*" ".join(sample.references).split(), "zzz"})
    vectors = KeyedVectors(8)
    vectors.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 8)))
    vote = BleuMeteorRougeVote(metrics=["vec", VecDistanceMetric(vectors)]).fit(rankings)
    vote.save(tmp_path)
    with pytest.raises(ValueError, match="backend="):
        vecmetric.load(tmp_path)
    again = vecmetric.load(tmp_path, backend=vectors)
    assert np.array_equal(again.compare(*sides(rankings)), vote.compare(*sides(rankings)))


@pytest.mark.parametrize(
    "classifier, score, chance",
    [("logistic", 60.3613, 0.9779), ("svm", 60.9308, 0.994), ("ann", 59.4017, 0.988)],
)
def test_models_saved_by_earlier_releases_open(classifier, score, chance, sample):
    vote, references = vecmetric.load(FIXTURES / f"vote-{classifier}"), [sample.references]
    assert vote.corpus_score(sample.hypotheses, references).score == pytest.approx(score, abs=1e-3)
    chances = vote.probabilities(sample.hypotheses, sample.worse, references)
    assert chances[1, 0] == pytest.approx(chance, abs=1e-4)


def test_scoring_needs_neither_scikit_learn_nor_torch():
    program = (
        "import sys, vecmetric\n"
        "vecmetric.load(sys.argv[1]).compare(['a b'], ['a'], [['a b c']])\n"
        "assert not {'sklearn', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, FIXTURES / "vote-svm"], check=True)


def test_mistakes_get_clear_errors(tmp_path):
    for untrained in (BleuMeteorRougeVote("svm"), BleuMeteorRougeVote(metrics=["chrf"])):
        with pytest.raises(RuntimeError, match="not trained"):
            untrained.sentence_score("a", ["a"])
        with pytest.raises(RuntimeError, match="not trained"):
            untrained.save(tmp_path)
    with pytest.raises(ValueError, match="logistic, svm, ann"):
        BleuMeteorRougeVote("forest")
    with pytest.raises(TypeError, match="a list of names"):
        BleuMeteorRougeVote(metrics="chrf")
    with pytest.raises(ValueError, match="nothing to learn"):
        BleuMeteorRougeVote().fit(Rankings(["a"], ["b"], ["a"], [0]))


def test_the_shipped_weights_come_from_the_training_half(data):
    fitted = BleuMeteorRougeVote().fit(read_judgments(data / "train/rr-wmt12.xx-en.tsv.gz"))
    assert fitted.weights == pytest.approx(BleuMeteorRougeVote().weights, abs=0.005)


def test_a_segment_among_other_scripts_scores_as_it_does_alone():
    hypotheses = ["我今天很高兴", "the cat sat", "きょうはうれしい", "他明天不来了", "", "same"]
    references = ["我今天很开心", "a cat sat", "きょうはかなしい", "他今天不来了", "a", "same"]
    pairs = zip(hypotheses, references, strict=True)
    alone = [BleuMeteorRougeVote().sentence_score(a, [b]).score for a, b in pairs]
    vote = BleuMeteorRougeVote()
    assert vote.segment_scores(hypotheses, [references]).tolist() == alone
    assert vote.pairwise_scores(hypotheses, references).diagonal().tolist() == alone
    # A copy for one language inherits none of the voters that were made for the others.
    used, fresh = (each.for_language("ja") for each in (vote, BleuMeteorRougeVote()))
    assert (
        used.statistics(hypotheses, [references]) == fresh.statistics(hypotheses, [references])
    ).all()
