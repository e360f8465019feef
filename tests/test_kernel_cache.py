"""Compiling, and the disk cache: each case runs real processes on two tiny kernels."""

import os
import subprocess
import sys

import pytest

CALLER = """
from callee import step
from vecmetric.kernels.jit import borrowing_kernel

@borrowing_kernel
def twice(x):
    return 2 * step(x)

print(twice(10))
"""
CALLEE = """
from vecmetric.kernels.jit import subroutine

@subroutine
def step(x):
    return x + {}
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "temp").mkdir()
    places = {"XDG_CACHE_HOME": tmp_path / "home", "TMPDIR": tmp_path / "temp"}
    environment = {**os.environ, **places, "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-B", tmp_path / "caller.py"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return lambda: subprocess.Popen(command, env=environment, text=True, **pipes)


def outcome(process):
    """The result, and how often the process said that it compiles."""
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return int(out), err.count("Compiling")


def test_compiles_once_even_when_two_start_together(start):
    processes = start(), start()
    assert [outcome(process)[0] for process in processes] == [22, 22]
    assert outcome(start()) == (22, 0)


def test_a_damaged_file_or_a_changed_callee_is_compiled_again(start, tmp_path):
    assert outcome(start()) == (22, 1)
    (stored,) = tmp_path.rglob("*.kernel")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert outcome(start()) == (22, 1)
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert outcome(start()) == (24, 1)
    assert list(tmp_path.rglob("*.kernel")) == [stored]


@pytest.mark.parametrize(("blocked", "used"), [([], "home"), (["home"], "temp")])
def test_a_read_only_install_keeps_kernels_elsewhere(start, tmp_path, blocked, used):
    # A file in a folder's place stops root too, which permissions would not.
    for name in ["__pycache__", *blocked]:
        (tmp_path / name).touch()
    assert [outcome(start()), outcome(start())] == [(22, 1), (22, 0)]
    assert list((tmp_path / used).rglob("*.kernel"))


def test_numba_starts_only_once_the_work_has_added_up():
    script = """if True:
        import sys
        from vecmetric import BLEU, CHRF, TER
        for metric in BLEU(), CHRF(), TER():
            metric.corpus_score(["a b c"] * 20, [["a c b"] * 20], n_bootstrap=50)
            metric.compare(["a"], ["b"], [["a"]])
        assert "numba" not in sys.modules
        for _ in range(5000):
            CHRF().sentence_score("a b c " * 10, ["a c b " * 10])
        assert "numba" in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)
