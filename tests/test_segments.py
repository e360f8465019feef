import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vecmetric import segments
from vecmetric.segments import iter_lines, read_segments

LINES = ["première ligne", "", "a\rb\fc\x85d\u2028e", '"last"']
CLEAN = "\n".join(LINES) + "\n"


@pytest.mark.parametrize("suffix", ["txt", "gz", "GZ"])
@pytest.mark.parametrize(
    "text",
    [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN[:-1], CLEAN.replace("\n", " \n")],
    ids=["clean", "bom", "crlf", "no-final-newline", "trailing-space"],
)
def test_saved_forms_read_alike_and_only_lf_ends_a_segment(tmp_path, text, suffix):
    path = tmp_path / f"file.{suffix}"
    path.write_bytes(gzip.compress(text.encode()) if suffix != "txt" else text.encode())
    assert read_segments(path) == LINES


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n\0\ufeff"))))
def test_any_lines_come_back(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes("".join(f"{line}\r\n" for line in lines).encode())
    assert list(iter_lines(path)) == lines


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "latin-1"])
@pytest.mark.parametrize("first", ["plain", "café"])
def test_another_encoding_is_named_or_read_on_request(tmp_path, encoding, first):
    path, last = tmp_path / "saved.txt", "é" if encoding == "latin-1" else "e"
    path.write_bytes(f"{first}\n{last}\n".encode(encoding))
    with pytest.raises(ValueError, match=r"saved\.txt.*--encoding"):
        read_segments(path)
    assert read_segments(path, encoding) == [first, last]


def test_a_bad_byte_is_placed_on_its_line(tmp_path):
    (tmp_path / "file").write_bytes(b"a good line\n" * 5000 + b"caf\xe9 noir\n")
    with pytest.raises(ValueError, match=r"line 5001\b"):
        read_segments(tmp_path / "file")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("plain.gz", b"text\n", "not gzip"),
        ("cut.gz", gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("mac.txt", b"one\rtwo\r", "CR alone"),
        ("mac.txt", b"one\rtwo", "CR alone"),
        ("mixed.txt", "café".encode("cp1252"), "save it as UTF-8.* only if they all"),
        ("long.txt", b"a\n" + b"x" * 200, "line 2 .* limit"),
    ],
)
def test_unreadable_files_are_named_with_the_cause(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(segments, "LONGEST_LINE", 100)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause) as raised:
        read_segments(tmp_path / name)
    assert name in str(raised.value)


def test_unknown_encoding(sample):
    with pytest.raises(ValueError, match="--encoding utf-9"):
        read_segments(sample.folder / "ref.en", "utf-9")
