import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import sacrebleu
from scipy import stats

from vecmetric import BLEU, CHRF, BleuMeteorRougeVote, FunctionMetric, correlate, read_judgments
from vecmetric import correlation as c
from vecmetric.cli import main
from vecmetric.correlation.measures import Bootstrap, pair_measures, score_measures
from vecmetric.correlation.results import estimate
from vecmetric.io.judgments import Rankings, Scores
from vecmetric.metrics import make_metric

SYSTEMS, SEGMENTS = 4, 30


@pytest.fixture(scope="module")
def rated():
    """Systems that garble more and more words, rated with noise by how many they garbled."""
    rng, rows = np.random.default_rng(0), []
    for system in range(SYSTEMS):
        for segment in range(SEGMENTS):
            words = [f"word{segment}{letter * 3}" for letter in "abcdefghij"]
            wrong = rng.random(10) < 0.15 + 0.08 * system
            hypothesis = " ".join(np.where(wrong, "x", words))
            score = round(rng.normal(-wrong.sum()))
            rows.append((hypothesis, " ".join(words), score, f"s{segment}", f"sys{system}"))
    return Scores(*zip(*rows, strict=True))


def values(row):
    return {name: statistic.value for name, statistic in row.statistics.items()}


def distinct_accuracy(judged, scores):
    firsts = {}
    for source, text, *row in zip(
        judged.sources, judged.hypotheses, judged.scores, scores, strict=True
    ):
        firsts.setdefault(source, {}).setdefault(text, row)
    pairs = [pair for texts in firsts.values() for pair in combinations(texts.values(), 2)]
    return np.mean([0.5 if m == n else (a > b) == (m > n) for (a, m), (b, n) in pairs if a != b])


@pytest.mark.parametrize("key, sign", [("chrf", 1), ("ter", -1)])
def test_every_statistic_from_sacrebleus_scores(rated, key, sign):
    sentence, corpus = (getattr(sacrebleu, f"{level}_{key}") for level in ("sentence", "corpus"))
    texts = zip(rated.hypotheses, rated.references, strict=True)
    scores = sign * np.array([sentence(h, [r]).score for h, r in texts]).reshape(SYSTEMS, -1)
    human = rated.scores.reshape(SYSTEMS, -1)
    outputs = np.reshape(rated.hypotheses, human.shape).tolist()
    systems = sign * np.array([corpus(o, [rated.references[:SEGMENTS]]).score for o in outputs])
    i, j = np.triu_indices(SYSTEMS, 1)
    gaps, labels = (scores[i] - scores[j]).ravel(), (human[i] - human[j]).ravel()
    segments, means = np.tile(np.arange(SEGMENTS), len(i)), human.mean(axis=1)
    (row,) = correlate(key, rated, baselines=[]).rows
    assert values(row) == pytest.approx(
        {
            "pearson": stats.pearsonr(scores.ravel(), human.ravel()).statistic,
            "spearman": stats.spearmanr(scores.ravel(), human.ravel()).statistic,
            "tau_b": stats.kendalltau(scores.ravel(), human.ravel()).statistic,
            "tau": c.tau(gaps, labels),
            "tau_wmt14": c.tau_wmt14(gaps, labels),
            "pair_accuracy": c.pair_accuracy(gaps, labels),
            "distinct_pair_accuracy": distinct_accuracy(rated, scores.ravel()),
            "accuracy": c.accuracy(gaps, labels),
            "calibrated_accuracy": c.calibrated_accuracy(gaps, labels, segments)[0],
            "system_pearson": stats.pearsonr(systems, means).statistic,
            "system_accuracy": c.accuracy(systems[i] - systems[j], means[i] - means[j]),
            "soft_pairwise_accuracy": c.soft_pairwise_accuracy(scores, human),
        }
    )
    assert row.details["all_ties_accuracy"] == pytest.approx(np.mean(labels == 0))
    assert all(s.value > 0.3 and s.low <= s.value <= s.high for s in row.statistics.values())


@pytest.mark.parametrize("key", ["chrf", "ter"])
def test_scores_and_their_rankings_give_one_tau(rated, key):
    scores, rankings = correlate(key, [rated, rated.to_rankings(2)], baselines=[], margin=2).rows
    assert values(scores)["tau"] == pytest.approx(values(rankings)["tau"])
    assert values(rankings)["tau"] > 0.5


def test_a_metrics_own_compare_gives_the_verdicts(rated):
    class Undecided(CHRF):
        def compare(self, first, second, references, *, sources=None):
            return np.zeros(len(first), int)

    (row,) = correlate(Undecided(), rated.to_rankings(), baselines=[]).rows
    assert values(row)["tau_wmt14"] == values(row)["pair_accuracy"] == 0


def test_language_pairs_are_judged_apart_each_in_its_language(rated):
    chinese = ["我今天很高兴", "我今天很开心", "他昨天很开朗", "下雨了"]
    mixed = Scores(
        rated.hypotheses + chinese,
        rated.references + chinese[:1] * 4,
        [*rated.scores, 100, 80, 30, 0],
        language_pairs=["de-en"] * len(rated) + ["en-zh_CN"] * 4,
    )
    german, zh, mean = correlate("sentbleu", mixed, baselines=[]).rows
    assert values(german)["pearson"] == values(correlate("sentbleu", rated).rows[0])["pearson"]
    assert "tok:zh" in zh.signature and values(zh)["spearman"] == pytest.approx(1)
    assert mean.metric == "sentBLEU"
    assert values(mean)["tau"] == pytest.approx((values(german)["tau"] + 1) / 2)
    assert zh.statistics["pearson"].low is None, "one segment gives no interval"


def test_baselines_come_once_and_a_better_metric_beats_them(rated):
    exact = replace(
        rated, scores=BLEU(max_ngram_order=1).segment_scores(rated.hypotheses, [rated.references])
    )
    rows = correlate([BLEU(max_ngram_order=1), "chrf", CHRF(lowercase=True)], exact).rows
    assert [row.metric for row in rows] == ["BLEU", "chrF2", "sentBLEU", "chrF2#2"]
    assert rows[0].statistics["pearson"].p_values["sentBLEU"] < 0.01
    assert rows[1].statistics["pearson"].p_values["chrF2#2"] == 1
    assert not rows[1].statistics["pearson"].beats_baselines


def test_a_worse_metric_is_marked(rated):
    exact = replace(rated, scores=CHRF().segment_scores(rated.hypotheses, [rated.references]))
    result = correlate(BLEU(), exact, baselines=["chrf"], resamples=200)
    pearson = result.rows[0].statistics["pearson"]
    assert pearson.worse_than == ["chrF2"] and str(pearson).endswith("†")
    assert not correlate(CHRF(lowercase=True), exact).rows[0].statistics["pearson"].worse_than


def test_a_bleu_object_scores_short_segments_as_its_name_does():
    judged = Scores(["Guten Tag", "Guten Abend", "Hallo"], ["Guten Tag"] * 3, [3, 2, 1])
    by_object, by_name = (correlate(m, judged, baselines=[]).rows[0] for m in (BLEU(), "bleu"))
    assert by_object == by_name and values(by_object)["spearman"] == pytest.approx(1)


def test_an_empty_ref_column_means_no_references(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("src,ref,mt,score\neins,,one,2\neins,,uno uno,1\n")
    judged = read_judgments(path)
    shorter = FunctionMetric(lambda texts, *_: [-len(t) for t in texts], needs_references=False)
    (row,) = correlate(shorter, judged).rows
    assert judged.references is None and values(row)["pair_accuracy"] == 1
    with pytest.raises(ValueError, match="chrf needs references"):
        correlate("chrf", judged)
    with pytest.raises(ValueError, match="the vote needs references"):
        BleuMeteorRougeVote().fit(judged)


def test_a_column_is_judged_as_the_metric_that_wrote_it(rated):
    own = make_metric("rougel").segment_scores(rated.hypotheses, [rated.references])
    judged = replace(rated, columns={"published": own})
    metric, column = correlate("rougel", judged, baselines=[], columns="published").rows
    assert column.metric == "published" and values(column) == pytest.approx(values(metric))
    assert metric.statistics["pearson"].p_values == {"published": 1}


def test_rows_that_a_column_lacks_are_left_out_for_every_metric(rated):
    filled = np.arange(len(rated)) % 7 > 0
    judged = replace(rated, columns={"a": np.where(filled, rated.scores, np.nan)})
    with pytest.warns(UserWarning, match="18 of 120 rows lack a value in a"):
        result = correlate("ter", judged, columns=["a"], resamples=100)
    assert result == correlate("ter", judged.take(filled), columns=["a"], resamples=100)
    assert result.rows[0].statistics["pearson"].worse_than[-1] == "a"


def test_the_mean_has_the_columns_that_every_set_has(rated):
    empty = np.full(len(rated), np.nan)
    sets = [replace(rated, columns={"a": a, "b": rated.scores}) for a in (-rated.scores, empty)]
    rows = correlate([], sets, baselines="chrf", columns=["a", "b"], resamples=0).rows
    assert [row.metric for row in rows] == ["chrF2", "a", "b", "chrF2", "b", "chrF2", "b"]
    assert values(rows[-1])["distinct_pair_accuracy"] == 1
    with pytest.raises(ValueError, match="named 'c': they have a, b"):
        correlate("chrf", sets, columns="c")


def test_the_command_takes_columns_and_excludes_systems(tmp_path, capsys):
    rows = ["refB,a b,-9,9", "x,a,3,2", "y,a,0,2", "z,b,2,2", "w,c,1,1"]
    path = tmp_path / "a.csv"
    path.write_text("system,mt,score,comet,ref\n" + "".join(f"{row},a c\n" for row in rows))
    flags = ["-m", "chrf", "--columns", "comet", "--exclude-systems", "ref*", "-f", "json"]
    main(["correlate", str(path), *flags])
    column = json.loads(capsys.readouterr().out)[-1]
    assert (column["metric"], column["judgments"]) == ("comet", 4)
    assert column["statistics"]["distinct_pair_accuracy"]["value"] == pytest.approx(2.5 / 3)
    with pytest.warns(UserWarning, match="no system matches"):
        correlate("chrf", path, exclude_systems="Ref*")
    with pytest.raises(ValueError, match="no row is left"):
        correlate("chrf", path, exclude_systems="*")


def test_system_accuracy_counts_a_pair_that_people_tied():
    systems = {"a": ["one two three"], "b": ["one two"], "c": ["one"]}
    result = c.correlate_systems("chrf", {"a": 2, "b": 1, "c": 1}, systems, [systems["a"]])
    assert values(result.rows[0])["system_accuracy"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("flags", [[], ["-l", "en_zh"], ["-l", "en-ZH"], ["-l", "enzh"]])
def test_chinese_is_split_however_its_language_is_given(tmp_path, capsys, flags):
    texts = ["我今天很高兴", "我今天很开心", "他昨天很开朗", "下雨了"]
    rows = "".join(f"{text},{texts[0]},{-i}\n" for i, text in enumerate(texts))
    (tmp_path / "a.csv").write_text(f"mt,ref,score\n{rows}", encoding="utf-8")
    main(["correlate", str(tmp_path / "a.csv"), "-m", "bleu", "-f", "json", *flags])
    for row in json.loads(capsys.readouterr().out)[:2]:
        assert "tok:zh" in row["signature"]
        assert row["statistics"]["spearman"]["value"] == pytest.approx(1)


def test_repeating_rows_does_not_narrow_an_interval(rated):
    def interval(judged):
        statistic = correlate("chrf", judged, baselines=[]).rows[0].statistics["pearson"]
        return statistic.low, statistic.high

    assert interval(rated.take(np.tile(np.arange(len(rated)), 5))) == pytest.approx(interval(rated))


def test_intervals_cover_and_equal_metrics_rarely_differ():
    rng, trials, covered, rejected = np.random.default_rng(1), 200, 0, np.zeros(2)
    segments = np.repeat(np.arange(100), 3)
    for trial in range(trials):
        # Rows of one segment share half of their variance, as translations of one source do.
        human, *noise = rng.normal(size=(3, 100))[:, segments] + rng.normal(size=(3, 300))
        bootstrap = Bootstrap(200, np.random.SeedSequence(trial))
        a, b = (
            score_measures(m, human, segments, bootstrap)
            | pair_measures(m, m, np.sign(human).astype(int), segments, bootstrap)[0]
            for m in human + noise
        )
        found = [estimate(name, a[name], {"b": b[name]}) for name in ("pearson", "tau")]
        covered += found[0].low < 0.5**0.5 < found[0].high
        rejected += [statistic.beats_baselines for statistic in found]
    assert 0.9 < covered / trials < 0.99
    assert (rejected / trials < 0.09).all()


def test_undefined_statistics_are_null():
    result = correlate("chrf", Rankings(["a"], ["b"], ["a"], [0]), baselines=[])
    assert json.loads(result.to_json())[0]["statistics"]["tau"]["value"] is None
    assert "n/a" in str(result)


def test_bad_arguments(rated):
    with pytest.raises(TypeError, match=r"vecmetric\.CHRF"):
        correlate(sacrebleu.CHRF(), rated)
    with pytest.raises(ValueError, match="resamples"):
        correlate("chrf", rated, resamples=5)
    with pytest.raises(ValueError, match="add a src column"):
        reader = type("Reader", (FunctionMetric,), {"source_use": "required"})(len)
        correlate(reader, replace(rated, sources=None))
    with pytest.raises(ValueError, match="no metric"):
        correlate([], rated, baselines=[])


def test_the_command_prints_plots_and_gives_json(sample, tmp_path, capsys):
    files = [str(sample.folder / name) for name in ("scores.tsv", "rankings.tsv")]
    main(["correlate", *files, "-m", "ter", "--plot", str(tmp_path / "plot.png")])
    table = capsys.readouterr().out
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    main(["correlate", *files, "-m", "ter", "-f", "json"])
    printed = json.loads(capsys.readouterr().out)
    assert printed == json.loads(correlate("ter", files).to_json())
    assert [row["metric"] for row in printed] == ["TER", "sentBLEU", "chrF2"] * 2
    assert printed[0]["judgments"] == len(read_judgments(files[0]))
    assert f"{printed[0]['statistics']['pearson']['value']:.3f}" in table


def test_the_baselines_keep_their_defaults_and_need_no_other_package(tmp_path, capsys):
    path = tmp_path / "japanese.csv"
    path.write_text("mt,ref,score\nねこです,ねこだ,2\nいぬ,ねこだ,1\n", encoding="utf-8")
    main(["correlate", str(path), "-l", "en-ja", "-m", "chrf", "-cw", "2", "-f", "json"])
    names = [row["metric"] for row in json.loads(capsys.readouterr().out)]
    assert names == ["chrF2++", "sentBLEU[tok=char]", "chrF2"]


def test_the_command_judges_whole_systems(rated, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = np.reshape(rated.hypotheses, (SYSTEMS, -1)).tolist()
    references, human = rated.references[:SEGMENTS], [4, 3.5, 1, 2]
    names = [f"sys.{i}.txt" for i in range(SYSTEMS)]
    for name, lines in zip(["ref", *names], [references, *outputs], strict=True):
        (tmp_path / name).write_text("\n".join(lines))
    rows = [f"sys.{i},{score}\n" for i, score in enumerate(human)]
    (tmp_path / "human.csv").write_text("system,score\n" + "".join(reversed(rows)))
    command = ["correlate", "human.csv", "-r", "ref", "-m", "bleu", "-f", "json", "-i", *names]
    main([*command, "--plot", "plot.svg"])
    bleu = [sacrebleu.corpus_bleu(output, [references]).score for output in outputs]
    found = json.loads(capsys.readouterr().out)[0]["statistics"]["system_pearson"]
    assert found["value"] == pytest.approx(stats.pearsonr(bleu, human).statistic)
    with pytest.raises(SystemExit):
        main([*command, "ref"])
    assert "no human score for ref" in capsys.readouterr().err
