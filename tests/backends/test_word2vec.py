import gzip
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vecmetric
from vecmetric.backends import Word2VecBackend, get_backend, word_cache

downloader = pytest.importorskip("gensim.downloader")
from gensim.models import FastText, KeyedVectors  # noqa: E402
from gensim.models.fasttext import save_facebook_model  # noqa: E402

WORDS = ["the", "dog", "cat", "Paris", "café", "e-mail", "今天", "高兴", "a\xa0b", "."]
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 24)).astype(np.float32)
ROWS = [" ".join([word, *map(str, row)]) for word, row in zip(WORDS, VECTORS, strict=True)]
GLOVE = "\n".join(ROWS) + "\n"
TEXT = "10 24\n" + GLOVE
BINARY = b"10 24\n" + b"".join(
    word.encode() + b" " + row.tobytes() + b"\n" for word, row in zip(WORDS, VECTORS, strict=True)
)


def keyed(words=WORDS, vectors=VECTORS):
    result = KeyedVectors(vectors.shape[1])
    result.add_vectors(words, vectors.copy())
    return result


@pytest.fixture
def write(tmp_path):
    def write(content, name="vectors"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VECMETRIC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(word_cache, "SMALLEST_CACHED", 0)
    return tmp_path / "cache"


FORMATS = {
    "word2vec.txt": TEXT,
    "text.bin": TEXT,
    "glove.txt": GLOVE,
    "windows.vec": "\ufeff" + TEXT.replace("\n", " \r\n") + "\r\n",
    "tabs.tsv": GLOVE.replace(" ", "\t").rstrip(),
    "decomposed.vec": TEXT.replace("é", "e\u0301"),
    "word2vec.bin": BINARY,
    "text.gz": gzip.compress(TEXT.encode()),
    "binary.gz": gzip.compress(BINARY),
    "TEXT.GZ": gzip.compress(TEXT.encode()),
    "BINARY.GZ": gzip.compress(BINARY),
    "pandas.txt": " ".join(["word", *map(str, range(24))]) + "\n" + GLOVE,
    "unnamed.txt": " ".join(["", *map(str, range(24))]) + "\n" + GLOVE,
    "r.txt": " ".join(f'"V{i + 1}"' for i in range(24)) + "\n" + GLOVE,
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_vectors_and_signature(write, name):
    backend = get_backend(f"w2v:{write(FORMATS[name], name)}")
    np.testing.assert_array_equal(backend.embed(["café dog."])[0], VECTORS[[4, 1, 9]])
    assert backend.signature() == get_backend(keyed()).signature()


def test_gensims_own_binary_files_and_repeated_words(tmp_path, write):
    keyed().save_word2vec_format(str(tmp_path / "own"), binary=True)
    assert Word2VecBackend(tmp_path / "own").signature() == get_backend(keyed()).signature()
    for content in (TEXT.replace("cat", "dog"), BINARY.replace(b"cat", b"dog")):
        found = Word2VecBackend(write(content)).embed(["dog Paris ."])[0]
        np.testing.assert_array_equal(found, VECTORS[[1, 3, 9]])


def test_glove_words_may_hold_spaces(write):
    backend = Word2VecBackend(write("a 1 2\n. . . 3 4\nb 5 6\n"))
    assert backend.embed(["b a"])[0].tolist() == [[5, 6], [1, 2]]


def test_a_header_is_told_from_a_short_vector(write):
    rows = "dog 0.5 1 2\ncat 1 0 2\n"
    clean = Word2VecBackend(write(rows)).signature()
    for header in ("word 0 1 2\n", "Token 1.0 2.0 3.0\n"):
        assert Word2VecBackend(write(header + rows)).signature() == clean
    for content in ("cow 0 1 2\n" + rows, "3 3\nword 0 1 2\n" + rows):
        assert Word2VecBackend(write(content)).embed(["cow word"]).known.sum() == 1


@pytest.mark.parametrize("cut", [b"caf\xc3", "猫猫".encode()[:-1], "猫".encode()[:1]])
def test_a_word_cut_in_mid_character_is_read_as_in_the_binary_format(write, cut):
    text, binary = (content.replace(b"Paris", cut) for content in (TEXT.encode(), BINARY))
    assert Word2VecBackend(write(text)).signature() == Word2VecBackend(write(binary)).signature()


def test_without_gensim_text_is_read_and_the_rest_names_the_remedy(write, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "gensim"]:
        monkeypatch.setitem(sys.modules, name, None)
    assert Word2VecBackend(write(TEXT)).embed(["dog"]).known.all()
    for vectors in (write(BINARY), "glove-wiki-gigaword-50"):
        with pytest.raises(ImportError, match=r"pip install gensim.*no wheel"):
            Word2VecBackend(vectors)


FAULTS = [
    ("2 2\na 1 2\nb nan 4\n", "the vector of 'b' holds nan"),
    ("a 1 2\nb 1e99 4\n", "the vector of 'b' holds nan or infinity"),
    ("2 2\na 1 2\nb 3\n", "line 3 has 1 values, not 2"),
    ("a 1 2\nb 3 4 5\n", "line 2 has 3 values, not 2"),
    ("3 2\na 1 2\nb 3 4\n", "announces 3 words, but it has 2"),
    ("1 2\na 1 2\nb 3 4\n", "announces 1 words, but it has 2"),
    ("a 1,5 2\n", "line 1 has '1,5' for a number"),
    ("a,1,2\n", "a word and then its numbers"),
    ("a 1 2\rb 3 4\r", "holds a CR"),
    ("", "a word and then its numbers"),
    ("0 2\n", "no word vectors"),
    (TEXT.encode("utf-16"), "UTF-16"),
    ("1 2\ncafé 1 2\n".encode("latin-1"), "line 2 is not UTF-8"),
    (BINARY[:-50], "unexpected end"),
    (b"9" + BINARY[2:], "more than the 9 vectors"),
    (BINARY[:-5] + np.float32("nan").tobytes(), "holds nan"),
    (gzip.compress(BINARY), "archive"),
    (pickle.dumps(keyed()), "it is a pickle"),
]


@pytest.mark.parametrize(("content", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_faulty_file_is_named(write, content, cause):
    path = write(content)
    with pytest.raises(ValueError, match=f"{path}: .*{cause}"):
        Word2VecBackend(path)


def test_missing_and_cut_files(write):
    with pytest.raises(FileNotFoundError, match=r"no word vector file .*absent\.txt"):
        get_backend("w2v:absent.txt")
    with pytest.raises(ValueError, match=r"cut\.gz"):
        Word2VecBackend(write(gzip.compress(TEXT.encode())[:-40], "cut.gz"))


def test_fasttext_composes_unknown_words_from_subwords(tmp_path, write, cache):
    model = FastText([["the", "dog", "barks"]] * 5, vector_size=8, bucket=50, workers=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    content = (tmp_path / "model.bin").read_bytes()
    files = [tmp_path / "model.bin"] * 2 + [write(gzip.compress(content), "model.bin.GZ")]
    for vectors in (model.wv, *files):
        embedded = Word2VecBackend(vectors).embed(["dog doggy"])
        np.testing.assert_allclose(embedded[0], model.wv[["dog", "doggy"]], atol=1e-6)
        assert embedded.known.tolist() == [True, False]
    for size in (30, 100, 400):
        with pytest.raises(ValueError, match="cannot read word vectors from"):
            Word2VecBackend(write(content[:size]))


def test_downloader_names_run_no_downloaded_code(tmp_path, monkeypatch):
    name = "glove-wiki-gigaword-50"
    folder = tmp_path / name

    def download(_):
        folder.mkdir()
        (folder / "__init__.py").write_text("raise SystemExit")
        (folder / f"{name}.gz").write_bytes(gzip.compress(TEXT.encode()))

    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path))
    monkeypatch.setattr(downloader, "_download", download)
    monkeypatch.setattr(downloader, "info", lambda: {"corpora": {}, "models": {}})
    with pytest.raises(OSError, match="could not fetch it"):
        get_backend(f"w2v:{name}")
    listing = {"corpora": {}, "models": {name: {"file_name": f"{name}.gz"}}}
    monkeypatch.setattr(downloader, "info", lambda: listing)
    assert get_backend(f"w2v:{name}").recipe() == {"backend": f"w2v:{name}"}
    monkeypatch.setattr(downloader, "info", lambda: pytest.fail("a network call"))
    np.testing.assert_array_equal(get_backend(f"w2v:{name}").embed(["dog"])[0], VECTORS[[1]])


def test_the_cache_spares_the_second_reading(write, cache, monkeypatch):
    path = write(TEXT)
    first = Word2VecBackend(path)
    monkeypatch.setattr(word_cache, "read_vectors", lambda _: pytest.fail("read again"))
    second = Word2VecBackend(path)
    assert second.signature() == first.signature()
    np.testing.assert_array_equal(second.embed(["dog qq"])[0], first.embed(["dog qq"])[0])


def test_a_damaged_or_stale_cache_is_rebuilt(write, cache):
    path = write(TEXT)
    signature = Word2VecBackend(path).signature()
    files = [file for file in cache.rglob("*") if file.is_file()]
    assert len(files) == 4
    for file in files:
        whole = file.read_bytes()
        for damaged in (b"", whole[:-9], whole[:-9] + bytes(9)):
            file.write_bytes(damaged)
            assert Word2VecBackend(path).signature() == signature
            assert file.read_bytes() == whole
    status = path.stat()
    write(TEXT.replace("dog", "fox"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert Word2VecBackend(path).embed(["fox"]).known.all()


def test_writers_of_two_versions_of_a_file_never_mix_their_arrays(write, cache, monkeypatch):
    path, replacing = write(TEXT), word_cache.replacing

    def interrupted(file):
        if file.name == "index.json":
            monkeypatch.setattr(word_cache, "replacing", replacing)
            Word2VecBackend(write(TEXT.replace("dog", "fox")))
        return replacing(file)

    monkeypatch.setattr(word_cache, "replacing", interrupted)
    Word2VecBackend(path)
    write(TEXT)
    with ThreadPoolExecutor(4) as pool:
        for backend in pool.map(Word2VecBackend, [path] * 8):
            assert backend.embed(["dog"]).known.all()


def test_an_unwritable_cache_is_no_error(write, cache):
    cache.write_text("a file where the folder should be")
    assert Word2VecBackend(write(TEXT)).embed(["dog"]).known.all()


def test_live_vectors_are_copied():
    live = keyed()
    backend = get_backend(live)
    live.vectors[:] = 0
    np.testing.assert_array_equal(backend.embed(["dog"])[0], VECTORS[[1]])


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The dog's e-mail, well-read.", "The dog 's e-mail , well - read ."),
        ("我今天很高兴GPU。", "我 今天 很 高兴 GPU 。"),
        ("น้ำดี", "น้ำ ดี"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
    ],
)
def test_tokens(text, tokens):
    assert [text[slice(*span)] for span in get_backend(keyed()).spans(text)] == tokens.split()


def test_case_falls_back():
    np.testing.assert_array_equal(get_backend(keyed()).embed(["DOG paris"])[0], VECTORS[[1, 3]])


def test_unknown_words_are_the_same_in_another_process(write):
    path = write(TEXT)
    code = (
        "import sys; from vecmetric.backends import get_backend;"
        f"print(get_backend('w2v:{path}').embed(['zebra'])[0].tolist(), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == f"{Word2VecBackend(path).embed(['a zebra'])[0][1:].tolist()} False\n"


TOYS = {
    "ten": keyed(),
    "three": keyed(["dog", "cat", "the"], np.eye(3, dtype=np.float32)),
    "one": keyed(["dog"], np.ones((1, 4), np.float32)),
}


@pytest.mark.filterwarnings("ignore:.*cover")
@pytest.mark.parametrize("toy", TOYS)
@pytest.mark.parametrize(
    "options", [{}, {"pooling": "max"}, {"pooling": "mean", "distance": "mahalanobis"}]
)
def test_unknown_words_count(toy, options):
    metric = vecmetric.VecDistanceMetric(TOYS[toy], **options)
    assert metric.sentence_score("qq", ["qq"]).score == pytest.approx(100)
    assert 0 <= metric.sentence_score("qq", ["rr"]).score < 99
    assert 0 <= metric.sentence_score("dog qq rr", ["dog"]).score < 99


@pytest.mark.filterwarnings("ignore:.*cover")
@pytest.mark.parametrize(
    ("text", "near", "far"),
    [("我今天很高兴", "我今天很开心", "猫在睡觉"), ("วันนี้ฉันดีใจมาก", "วันนี้ฉันเสียใจมาก", "แพะกินหญ้า")],
)
def test_unspaced_scripts_get_partial_credit(text, near, far):
    scores = vecmetric.VecDistanceMetric(keyed()).pairwise_scores([near, far], [text])[:, 0]
    assert scores[1] + 20 < scores[0] < 99
