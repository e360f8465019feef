"""What the command does beyond sacreBLEU's."""

import gzip
import json
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
import urllib.error
import urllib.request

import pytest
from sacrebleu import DATASETS

from tests.commands import command_line, output, refusal, run, write_lines
from tests.keys import KEYS
from vecmetric import METEOR, VecDistanceMetric, cli, read_judgments
from vecmetric.backends import Backend, get_backend
from vecmetric.cli import progress, scoring
from vecmetric.metrics import make_metric


@pytest.fixture
def folder(tmp_path, sample, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "ref", sample.references)
    write_lines(tmp_path / "a", sample.hypotheses)
    write_lines(tmp_path / "b", sample.worse)
    write_lines(tmp_path / "short", sample.worse[:3])
    return tmp_path


@pytest.fixture
def printed(folder, capsys):
    """Runs the command in this process, which loads each model once."""

    def call(arguments):
        cli.main(arguments.split())
        return capsys.readouterr().out

    return call


@pytest.mark.parametrize("key", KEYS)
def test_every_metric_prints_its_python_scores(printed, sample, key, monkeypatch):
    monkeypatch.setattr(scoring, "block_size", lambda metrics: 2000)
    metric = make_metric(key, trg_lang="en")
    score = metric.corpus_score(sample.hypotheses, [sample.references], n_bootstrap=50)
    result = json.loads(printed(f"ref -i a -l de-en -m {key} -w 6 -ci -cin 50"))
    assert result["signature"] == metric.get_signature().format()
    assert (result["score"], result["confidence_var"]) == pytest.approx(
        (score.score, score._ci), abs=0.01
    )
    if key != "bleu":
        lines = printed(f"ref -i a -l de-en -m {key} -w 6 -sl -b").split()
        expected = metric.segment_scores(sample.hypotheses, [sample.references])
        assert list(map(float, lines)) == pytest.approx(expected.tolist(), abs=0.01)


def test_paired_test_of_every_metric(printed, folder):
    (folder / "same").write_bytes((folder / "a").read_bytes())
    _, worse, same = json.loads(printed(f"ref -i a b same --paired-bs -m {' '.join(KEYS)}"))
    assert [cell["p_value"] for cell in list(same.values())[1:]] == [1] * len(KEYS)
    assert all(cell["p_value"] < 0.05 for cell in list(worse.values())[1:])


def test_saved_model_replaces_its_kind(printed, sample):
    judgments = read_judgments(sample.folder / "scores.tsv")
    metric = VecDistanceMetric(pooling="max", distance="seuclidean").fit(judgments)
    metric.save("model")
    score = metric.corpus_score(sample.hypotheses, [sample.references])
    alone = json.loads(printed("ref -i a --model model -w 4"))
    assert (alone["name"], alone["score"]) == (score.name, pytest.approx(score.score, abs=0.01))
    assert json.loads(printed("ref -i a -m bleu vec --model model -w 4"))[1:] == [alone]


def test_sources_reach_a_backend_that_reads_them(printed, folder, sample, monkeypatch, capsys):
    class Prefixed(Backend):
        """Embeds each text with its source before it."""

        needs_source, table = True, get_backend("fast")
        spans, signature = table.spans, table.signature

        def _embed(self, texts, sources):
            return self.table.embed([f"{s} {t}" for s, t in zip(sources, texts, strict=True)])

    metric = VecDistanceMetric(Prefixed())
    monkeypatch.setattr("vecmetric.cli.options.make_metric", lambda *_, **__: metric)
    monkeypatch.setattr(scoring, "block_size", lambda metrics: 2000)
    write_lines(folder / "src", sample.sources)
    expected = metric.segment_scores(sample.worse, [sample.references], sources=sample.sources)
    scores = printed("ref -i b --source src -m vec -sl -b -w 4").split()
    assert list(map(float, scores)) == pytest.approx(expected.tolist(), abs=0.01)
    assert len(printed("mbr a b ref --source src -m vec").splitlines()) == len(expected)
    with pytest.raises(SystemExit):
        printed("ref -i b -m vec")
    assert "--source" in capsys.readouterr().err


def test_meteor_synonyms(printed, folder):
    write_lines(folder / "big", ["a big house"])
    write_lines(folder / "large", ["a large house"])
    expected = METEOR(synonyms="fast").sentence_score("a big house", ["a large house"]).score
    with_synonyms = float(printed("large -i big -m meteor -b -w 4 --meteor-synonyms fast"))
    assert with_synonyms == pytest.approx(expected, abs=1e-3)
    assert with_synonyms > float(printed("large -i big -m meteor -b"))


def test_meteor_synonyms_run_on_the_device(printed, capsys):
    with pytest.raises(SystemExit):
        printed("ref -i a -m meteor --meteor-synonyms accurate --device abacus")
    assert "unknown device 'abacus'" in capsys.readouterr().err


@pytest.mark.parametrize("flags", ["", "-ci -cin 10"])
def test_chrf_plus_plus(printed, flags):
    flags += " --chrf-lowercase -w 4"
    assert printed(f"ref -i a -m chrf++ {flags}") == printed(f"ref -i a -m chrf -cw 2 {flags}")


@pytest.mark.parametrize("flags", ["", "-ci -cin 10"])
@pytest.mark.parametrize("pair", ["en-zh_CN", "en_zh", "en-ZH", "enzh"])
def test_any_spelling_of_a_pair_chooses_the_tokenizer(printed, pair, flags):
    assert "tok:zh" in printed(f"ref -i a -l {pair} {flags}")


@pytest.mark.parametrize("flags", ["", "-ci -cin 10"])
def test_chinese_with_no_language_keeps_sacrebleus_score_and_warns(printed, folder, flags):
    write_lines(folder / "zh", ["我今天很高兴见到你"])
    with pytest.warns(UserWarning, match="--tokenize zh"):
        assert json.loads(printed(f"zh -i zh {flags}"))["score"] == 0


def test_standard_input_reads_as_a_file_does(folder):
    lines = ["one two\rthree four", "", "five\u2028six\x85seven\feight nine"]
    write_lines(folder / "odd", lines)
    saved = ("\ufeff" + "\r\n".join(lines)).encode()
    assert output("odd -b -m chrf", folder, stdin=saved) == "100.0\n"
    assert "standard input" in refusal("odd", folder, stdin="café\n".encode("latin-1"))


def test_blank_hypotheses_among_tab_separated_systems(folder):
    write_lines(folder / "two", ["aaa", "bbb"])
    results = json.loads(output("two -m chrf", folder, stdin=b"aaa\t\nbbb\tbbb\n"))
    assert [float(result["chrF2"]) for result in results] == [100, pytest.approx(55.6)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ref -i missing", "missing: No such file"),
        ("ref -i .", ".: Is a directory"),
        ("ref -i a short", "segments but short has 3"),
        ("ref -i a --source short", "segments but short has 3"),
        ("ref", "standard input has 0 segments but ref has"),
        ("empty -i empty", "empty is empty"),
        ("-i a", "no references"),
        ("ref -i a a", "twice"),
        ("-", "only one input"),
        ("ref a -nr 2", "exactly one reference file"),
        ("ref -i a -ol de", "need a test set"),
        ("ref -i a -sl -m bleu chrf", "one system and one metric"),
        ("ref -i a -sl -ci", "cannot be combined"),
        ("ref -i a -pbs", "needs a baseline"),
        ("ref -i a b -ci", "takes one system"),
        ("ref -i a -m vec --backend slow", "unknown backend 'slow'"),
        ("ref -i a -m mlp --backend w2v:vectors", "not trained"),
        ("ref -i a --model .", "not a model folder"),
        ("ref -i a -o nowhere/out", "no folder"),
        ("ref -i a -o ./a", "also an input"),
        ("huge -i huge -m meteor", "segment 2 of huge has 2,000,000 characters"),
    ],
)
def test_bad_input_gets_one_line(folder, arguments, cause):
    (folder / "empty").touch()
    write_lines(folder / "vectors", ["the 1 0", "a 0 1"])
    write_lines(folder / "huge", ["a", "b" * 2_000_000])
    assert cause in refusal(arguments, folder)


def test_development_mode_shows_the_traceback(folder):
    assert "Traceback" in run("ref -i missing", folder, PYTHONDEVMODE="1").stderr


def test_bad_flag_gets_one_line(folder):
    assert "'blue'" in refusal("ref -m blue", folder, status=2)
    assert "cannot read the language pair" in refusal("ref -l Chinese", folder, status=2)


@pytest.mark.parametrize("kind", [TypeError, RuntimeError, KeyError])
def test_a_bug_is_shown_as_ours(printed, monkeypatch, kind):
    def broken(*_):
        raise kind("broken")

    monkeypatch.setattr("vecmetric.cli.printing.print_scores", broken)
    with pytest.raises(kind) as raised:
        printed("ref -i a")
    assert "bug in vecmetric" in raised.value.__notes__[0]


def test_a_value_error_that_we_did_not_word_is_a_bug(printed, monkeypatch):
    monkeypatch.setattr("vecmetric.cli.corpus._references_and_source", lambda *_: ())
    with pytest.raises(ValueError, match="unpack"):
        printed("ref")


def test_failed_download_says_where_the_cache_is(folder, monkeypatch, capsys):
    def offline(url):
        raise urllib.error.URLError("no network")

    monkeypatch.setattr(urllib.request, "urlopen", offline)
    for name in ("_outdir", "_rawdir"):
        monkeypatch.setattr(DATASETS["wmt19"], name, str(folder))
    with pytest.raises(SystemExit):
        cli.main(["-t", "wmt19", "-l", "de-en", "-i", "a"])
    assert "cannot be downloaded" in capsys.readouterr().err


def test_file_names_stay_text_in_tables(printed, folder):
    names = ["0.25", "0.21", "[x]", r"\input{a}$"]
    for name in names:
        (folder / name).write_bytes((folder / "a").read_bytes())
    assert "./0.25" in printed("ref -i 0.25 0.21 -f text")
    table = printed(f"ref -i {' '.join(names)} -f latex")
    assert " ./[x] &" in table and r"\textbackslash{}input\{a\}\$" in table


@pytest.mark.parametrize("flags", ["-pbs -pbsn 20", "-par -parn 20", "-sh", ""])
def test_latex_tables_compile(printed, folder, flags):
    (folder / "a_1%").write_bytes((folder / "a").read_bytes())
    table = printed(f"ref -i a_1% b -m bleu chrf++ -f latex {flags}")
    assert table.isascii()
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    write_lines(folder / "table.tex", [start, table, r"\end{document}"])
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "-draftmode", "table.tex"], check=True)


def test_output_file_is_whole_or_untouched(folder):
    expected = output("ref -i a -sl", folder)
    for name in ("out", "out.GZ"):
        assert output(f"ref -i a -sl -o {name}", folder, "blocks") == ""
    assert gzip.decompress((folder / "out.GZ").read_bytes()).decode() == expected
    before = set(folder.iterdir())
    refusal("ref -sl -o out", folder, "blocks", stdin=(folder / "b").read_bytes() + b"one more\n")
    assert (folder / "out").read_text() == expected and set(folder.iterdir()) == before


def test_output_to_standard_output_appends(folder):
    (folder / "log").write_text("earlier\n")
    with open(folder / "log", "a") as log:
        subprocess.run(command_line("vecmetric", "ref -i ref -b -o /dev/stdout"), stdout=log)
    assert (folder / "log").read_text() == "earlier\n100.0\n"


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interruption_is_quiet_and_leaves_no_file(folder, stop):
    before = set(folder.iterdir())
    with subprocess.Popen(
        command_line("vecmetric", "ref -o out"),
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while set(folder.iterdir()) == before and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        assert (process.wait(30), process.stderr.read()) == (128 + stop, b"")
    assert set(folder.iterdir()) == before


def test_closed_pipe_is_quiet(folder):
    with subprocess.Popen(
        command_line("vecmetric", "ref -i a -sl"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (141, b"")


def test_progress_on_long_work_only(folder, monkeypatch, capsys):
    monkeypatch.setattr(scoring, "block_size", lambda metrics: 2000)
    for seconds, flags, shown in [(1e9, [], False), (0, [], True), (0, ["-q"], False)]:
        monkeypatch.setattr(progress, "_SILENT_SECONDS", seconds)
        monkeypatch.setattr("vecmetric.cli.score.silence_notes", lambda: None)
        cli.main(["ref", "-i", "a", "-m", "sentbleu", "-b", *flags])
        out, err = capsys.readouterr()
        assert float(out) > 0 and ("segments/s" in err) == shown


def test_memory_does_not_grow_with_the_corpus(printed, folder, sample, monkeypatch):
    monkeypatch.setattr(scoring, "block_size", lambda metrics: 100_000)
    peaks = []
    for copies in (100, 100, 1000):  # The first run loads the kernels.
        write_lines(folder / "long", sample.references * copies)
        tracemalloc.start()
        printed("long -i long -m rougel -q")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_short_job_imports_no_numpy(folder):
    script = "import sys, vecmetric.cli; vecmetric.cli.main(); assert 'numpy' not in sys.modules"
    arguments = ["ref", "-i", "a", "-m", "bleu", "chrf", "ter"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True)
