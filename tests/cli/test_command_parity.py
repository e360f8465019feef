"""Runs `vecmetric` and `sacrebleu` on the same arguments."""

import gzip
import json
import re

import pytest
from sacrebleu.dataset import DATASETS, SUBSETS

from tests.commands import output, refusal, run, write_lines


@pytest.fixture(scope="module")
def folder(tmp_path_factory, sample):
    folder = tmp_path_factory.mktemp("parity")
    mixed = sample.hypotheses.copy()
    mixed[::4] = sample.worse[::4]
    for name, lines in {
        "ref": sample.references,
        "ref2": sample.worse,
        "a": sample.hypotheses,
        "b_50%&#1": sample.worse,
        "c": mixed,
        "twice": sample.hypotheses * 2,
        "tabbed": map("\t".join, zip(sample.references, sample.worse, strict=True)),
    }.items():
        write_lines(folder / name, lines)
    (folder / "a.gz").write_bytes(gzip.compress((folder / "a").read_bytes()))
    (folder / "ref16").write_bytes("\n".join(sample.references).encode("utf-16"))
    (folder / "a16").write_bytes("\n".join(sample.hypotheses).encode("utf-16"))
    make_cache(folder / "cache", sample)
    return folder


def make_cache(cache, sample):
    """sacreBLEU's cache as after a download, with the sample's text as three test sets."""

    def raw_files(name):
        dataset, raw = DATASETS[name], cache / name / "raw"
        paths = [raw / path for path in dataset.langpairs["de-en"]]
        paths[0].parent.mkdir(parents=True)
        for url in dataset.data:
            (raw / dataset._get_tarball_filename(url)).write_text("downloaded")
        return paths

    origins = ["de", "en", "de"]
    for name in ("wmt18", "wmt19"):
        documents = list(SUBSETS[name])
        for path, texts in zip(raw_files(name), (sample.sources, sample.references), strict=True):
            write_lines(
                path,
                (
                    f'<doc docid="{documents[i % 4]}" genre="news" origlang="{origins[i % 3]}">\n'
                    f'<seg id="1">{text}</seg>\n</doc>'
                    for i, text in enumerate(texts)
                ),
            )
    part = '<{0} lang="{1}" translator="{2}"><p><seg id="1"><![CDATA[{3}]]></seg></p></{0}>'.format
    documents = [
        f'<doc id="d{i}" origlang="{origins[i % 3]}" domain="{["news", "social"][i % 2]}">'
        f"{part('src', 'de', '', source)}{part('ref', 'en', 'A', a)}"
        f"{part('ref', 'en', 'B', b)}</doc>"
        for i, (source, a, b) in enumerate(
            zip(sample.sources, sample.references, sample.worse, strict=True)
        )
    ]
    write_lines(raw_files("wmt21")[0], ["<dataset>", *documents, "</dataset>"])


def both(arguments, folder, program, **options):
    options["SACREBLEU"] = str(folder / "cache")
    return [output(arguments, folder, name, **options) for name in (program, "sacrebleu")]


@pytest.mark.parametrize("program", ["vecmetric", "blocks"])
@pytest.mark.parametrize(
    "arguments",
    [
        "ref -i a",
        "ref ref2 -i a.gz -m ter chrf bleu -w 4",
        "ref -i a -m bleu chrf bleu -b",
        "ref -i a -m bleu chrf ter -f text -sh -q -nc",
        "ref -i a -m bleu chrf -f latex -b -w 0",
        "ref -i a -tok intl -lc -s floor -sv 0.5 --force -l de-en -w 3",
        "ref -i a -l en-zh -s add-k -f text",
        "ref -i a -m chrf -cc 4 -cw 2 --chrf-beta 1 --chrf-whitespace --chrf-lowercase -w 3",
        "ref -i a -m chrf ter --chrf-eps-smoothing --ter-case-sensitive --ter-no-punct -w 3",
        "ref -i a -m ter --ter-asian-support --ter-normalized -w 3",
        "tabbed -nr 2 -i a -m bleu chrf",
        "ref16 -i a16 -e utf-16",
        "ref ref2 -i a -sl",
        "ref -i a -sl -m ter -b -w 3",
        "ref -i a b_50%&#1 c -m chrf bleu",
        "ref -i a b_50%&#1 -m chrf bleu -f text -sh -w 2",
        "ref -i a b_50%&#1 -m bleu ter -f latex",
        "ref -i a -d",
        "-t wmt18,wmt19 -l de-en -i twice -m bleu chrf -ol non-de",
        "-t wmt19 -l de-en -i a --subset politics -d",
        "-t wmt21 -l de-en -i a -m chrf bleu -d -w 2",
    ],
)
def test_same_output(folder, arguments, program):
    ours, theirs = both(arguments, folder, program)
    assert ours == theirs != ""


@pytest.mark.parametrize(
    "arguments",
    [
        "ref -i a -m bleu ter -ci -cin 200 -w 2",
        "ref -i a -m bleu chrf -ci -f text -sh",
        "--list",
        "--list -l de-en",
        "--list -t wmt19 -l de-en",
        "--download wmt19 -l de-en",
        "-t wmt18,wmt19 -l de-en --echo src ref docid -ol de",
        "-t wmt21 -l de-en --echo ref ref:B --subset social",
    ],
)
def test_same_intervals_and_test_set_actions(folder, arguments):
    ours, theirs = both(arguments, folder, "blocks")
    assert ours == theirs


@pytest.mark.parametrize("program", ["vecmetric", "blocks"])
@pytest.mark.parametrize(("stdin", "flags"), [("a", "-m chrf"), ("tabbed", "-f text")])
def test_standard_input(folder, program, stdin, flags):
    ours, theirs = both(f"ref {flags}", folder, program, stdin=(folder / stdin).read_bytes())
    assert ours == theirs


def test_format_from_the_environment(folder):
    ours, theirs = both("ref -i a -f json", folder, "vecmetric", SACREBLEU_FORMAT="TEXT")
    assert ours == theirs and ours.startswith("BLEU|")


@pytest.mark.parametrize(
    "arguments",
    [
        "ref -i a c a b_50%&#1 -m chrf bleu -pbs -pbsn 100 -f text -w 2",
        "ref -i a c -m bleu ter -par -parn 100 -f latex -j 1",
        "ref -pbs -pbsn 100 -f text -sh",
    ],
)
def test_paired_tests_differ_only_in_p_values_and_say_so(folder, arguments):
    ours, theirs = both(arguments, folder, "blocks", stdin=(folder / "tabbed").read_bytes())
    unmarked, marks = re.subn(r"\|p(aired)?:corrected", "", ours)

    def without_p(text):
        return re.sub(r"(?m)\(p = [\d.]+\)\*?|[ ─═]|^%", "", text)

    assert marks and without_p(unmarked) == without_p(theirs)


def test_paired_json(folder):
    ours, theirs = map(json.loads, both("ref -i a c -par -parn 500", folder, "blocks"))
    # Few segments differ, so many swaps tie with the observed difference.
    assert ours[1]["BLEU"].pop("p_value") > theirs[1]["BLEU"].pop("p_value")
    assert ours == theirs


def test_every_flag_of_sacrebleu_is_accepted(folder):
    def flags(program):
        entries = re.findall(r"^  (-.*?)(?:  |$)", output("-h", folder, program), re.MULTILINE)
        return {word.strip(",") for word in " ".join(entries).split() if word[0] == "-"}

    theirs = flags("sacrebleu")
    assert len(theirs) > 60 and theirs <= flags("vecmetric")


def test_citation(folder):
    assert output("-t wmt18 --cite", folder) == DATASETS["wmt18"].citation + "\n"


def test_detail_for_one_original_language(folder):
    ours, _ = both("-t wmt21 -l de-en -i a -d", folder, "vecmetric")
    only = output("-t wmt21 -l de-en -i a -d -ol en", folder, SACREBLEU=str(folder / "cache"))
    assert only.splitlines()[1:] == [line for line in ours.splitlines() if "origlang=en" in line]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-t wmt99 -l de-en", "unknown test set 'wmt99'"),
        ("-t wmt19", "needs a language pair"),
        ("-t wmt19 -l xx-en", "no language pair 'xx-en'"),
        ("ref -t wmt19 -l de-en", "not both"),
        ("-t wmt19 -l de-en -i a -ol fr", "no segment"),
        ("-t wmt19 -l de-en -i a --subset (", "regular expression"),
        ("-t wmt19 -l de-en -i twice -ol de", "twice has"),
        ("--echo src", "name a test set"),
    ],
)
def test_test_set_mistakes(folder, arguments, cause):
    assert cause in refusal(arguments, folder, SACREBLEU=str(folder / "cache"))


@pytest.mark.parametrize(("arguments", "stdin"), [("ref -nr 2 -i a", b""), ("ref", b"a\tb\nc\n")])
def test_wrong_field_counts_exit_as_in_sacrebleu(folder, arguments, stdin):
    status = run(arguments, folder, "sacrebleu", stdin).returncode
    assert "tab-separated" in refusal(arguments, folder, stdin=stdin, status=status)
