"""Ctrl-C stops a kernel in the middle of one very long segment."""

import os
import random
import signal
import threading
import time
from concurrent.futures import CancelledError

import numpy as np
import pytest

from vecmetric import METEOR, ROUGEL, TER, kernels
from vecmetric.backends import Embedded
from vecmetric.formulas import alignment
from vecmetric.kernels import startup
from vecmetric.kernels.threads import map_slices, run_interruptibly


def wait_for(cancelled):
    pause = threading.Event()
    for _ in range(3000):
        if cancelled[0]:
            return True
        pause.wait(0.01)
    return False


def test_ctrl_c_cancels_long_work_on_every_thread(monkeypatch):
    monkeypatch.setenv("VECMETRIC_THREADS", "2")
    started, ended, seen = threading.Barrier(2, timeout=30), threading.Event(), []

    def long_kernel(cancelled):
        if started.wait() == 0:
            # Python loses a signal's wake-up if it comes just as the main thread starts to wait.
            time.sleep(0.3)
            os.kill(os.getpid(), signal.SIGINT)
        seen.append(wait_for(cancelled))

    def work(*_):
        try:
            run_interruptibly(long_kernel, True)
        except CancelledError:
            ended.set()
            raise

    with pytest.raises(KeyboardInterrupt):
        map_slices(work, 2, 1)
    assert ended.wait(30) and seen == [True, True]


def lexical(kind):
    rng = random.Random(0)
    words = [f"w{rng.randrange(5000)}" for _ in range(25_000)]
    hypothesis, reference = (
        " ".join(words),
        " ".join([*words[1:5], words[0], *words[5:-1], words[7]]),
    )
    rows = kind().statistics
    return lambda: rows([hypothesis], [[reference]])


def aligned():
    vectors = np.random.default_rng(0).standard_normal((3000, 4), np.float32)
    text = Embedded(vectors, np.arange(3000), np.array([0, 3000]))
    return lambda: alignment.align(text, text, 0.25).partner


@pytest.mark.parametrize("kind", [TER, ROUGEL, METEOR, None])
def test_a_long_segment_runs_interruptibly_and_its_kernel_heeds_the_flag(kind, monkeypatch):
    startup.paid()
    score, long_calls = lexical(kind) if kind else aligned(), []
    complete = score()

    def already_cancelled(work, is_long):
        long_calls.append(is_long)
        return work(np.ones(1, bool))

    for module in kernels.pairs, kernels.matching, kernels.align:
        monkeypatch.setattr(module, "run_interruptibly", already_cancelled)
    assert not np.array_equal(score(), complete)
    assert any(long_calls)
