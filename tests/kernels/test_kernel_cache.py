"""Compiling, and the disk cache: each case runs real processes on two tiny kernels."""

import os
import subprocess
import sys

import pytest

CALLER = """
from toy.inner import callee
from vecmetric.kernels.jit import kernel

@kernel
def twice(x):
    return 2 * callee.step(x)
"""
CALLEE = """
from vecmetric.kernels.jit import subroutine
from ..constants import STEP

@subroutine
def step(x):
    return x + STEP
"""
# Programs that make the installed numba look like a later release.
LOADED = "import numba; from numba import core; numba.njit(lambda: 0)();"
NUMBA_CHANGES = {
    "version": "import numba; numba.__version__ = '1.0.0rc1'",
    "class": LOADED + "del core.caching.NullCache",
    "option": LOADED + "del core.cpu.CPUTargetOptions.__mro__[1].no_cfunc_wrapper",
}


@pytest.fixture
def start(tmp_path):
    (tmp_path / "toy" / "inner").mkdir(parents=True)
    (tmp_path / "toy" / "inner" / "__init__.py").touch()
    (tmp_path / "toy" / "inner" / "callee.py").write_text(CALLEE)
    (tmp_path / "toy" / "caller.py").write_text(CALLER)
    (tmp_path / "toy" / "constants.py").write_text("STEP = 1")
    (tmp_path / "temp").mkdir()
    places = {"XDG_CACHE_HOME": tmp_path / "home", "TMPDIR": tmp_path / "temp"}
    environment = {**os.environ, **places, "NUMBA_CACHE_DIR": ""}

    def start(first=""):
        program = f"{first}\nfrom toy.caller import twice\n"
        program += "print(twice(10), len(twice.stats.cache_misses))"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes)

    return start


def outcome(process):
    """The result, and how often the process compiled."""
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return tuple(map(int, out.split()))


def test_compiles_once_even_when_two_start_together(start):
    processes = start(), start()
    assert [outcome(process)[0] for process in processes] == [22, 22]
    assert outcome(start()) == (22, 0)


def test_a_damaged_file_or_a_change_in_another_folder_is_compiled_again(start, tmp_path):
    assert "Compiling" in start().communicate()[1]
    (stored,) = tmp_path.rglob("*.kernel")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert outcome(start()) == (22, 1)
    (tmp_path / "toy" / "constants.py").write_text("STEP = 2")
    assert outcome(start()) == (24, 1)
    assert list(tmp_path.rglob("*.kernel")) == [stored]


@pytest.mark.parametrize(("blocked", "used"), [([], "home"), (["home"], "temp")])
def test_a_read_only_install_keeps_kernels_elsewhere(start, tmp_path, blocked, used):
    # A file in a folder's place stops root too, which permissions would not.
    for name in ["toy/__pycache__", *blocked]:
        (tmp_path / name).touch()
    assert [outcome(start()), outcome(start())] == [(22, 1), (22, 0)]
    assert list((tmp_path / used).rglob("*.kernel"))


@pytest.mark.parametrize("change", NUMBA_CHANGES)
def test_an_unfamiliar_numba_gets_its_own_cache(start, tmp_path, change):
    assert outcome(start(NUMBA_CHANGES[change])) == (22, 1)
    assert list(tmp_path.rglob("*.nbc")) and not list(tmp_path.rglob("*.kernel"))


def test_numbas_own_cache_follows_imports_and_may_have_no_folder(start, tmp_path):
    newer = NUMBA_CHANGES["version"]
    assert [outcome(start(newer)), outcome(start(newer))] == [(22, 1), (22, 0)]
    (tmp_path / "toy" / "constants.py").write_text("STEP = 2")
    assert outcome(start(newer)) == (24, 1)
    (tmp_path / "toy" / "__pycache__").rename(tmp_path / "moved")
    (tmp_path / "toy" / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert outcome(start(newer)) == (24, 1)


def test_other_libraries_can_search_the_package_for_names():
    """pickle asks every imported module for an object that does not name its own."""
    script = """if True:
        import pickle, sys
        from vecmetric import BLEU, kernels
        import scipy.special
        assert pickle.loads(pickle.dumps(scipy.special.expit)) is scipy.special.expit
        assert not hasattr(kernels, "expit") and "numba" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)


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
