"""The thread pool, and lexical metrics under threads, fork and spawn."""

import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from vecmetric.kernels import startup
from vecmetric.kernels.threads import map_slices
from vecmetric.metrics import make_metric

KEYS = ["bleu", "chrf", "ter", "sentbleu", "meteor", "rougel"]


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("VECMETRIC_THREADS", "3")
    startup.paid()


@pytest.fixture
def corpus(sample):
    """Enough for several blocks."""
    times = 300_000 // sum(map(len, sample.references))
    return sample.hypotheses * times, [sample.references * times]


def all_rows(hypotheses, references):
    return [make_metric(key).statistics(hypotheses, references).tolist() for key in KEYS]


@pytest.mark.parametrize("count", [0, 1, 5, 100])
def test_slices_cover_the_range_in_order_and_may_nest(count):
    def work(start, stop):
        return [i for part in map_slices(range, stop - start, 1) for i in part], start

    assert [start + i for part, start in map_slices(work, count, 3) for i in part] == [
        *range(count)
    ]


def test_threads_share_the_work():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(map_slices(lambda *_: meeting.wait(), 3, 1)) == [0, 1, 2]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_ctrl_c_or_an_error_leaves_the_rest_undone(error):
    done = []

    def work(start, stop):
        if start == 5 and error is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        elif start == 5:
            raise error
        time.sleep(0.01)
        done.append(start)

    with pytest.raises(error):
        map_slices(work, 10_000, 1)
    time.sleep(0.1)
    assert len(done) < 1000


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("VECMETRIC_THREADS", "many")
    with pytest.raises(ValueError, match="VECMETRIC_THREADS is 'many'"):
        map_slices(range, 10, 1)


def test_rows_do_not_depend_on_threads(corpus, monkeypatch):
    with ThreadPoolExecutor(2) as callers:
        results = [callers.submit(all_rows, *corpus) for _ in range(2)]
    monkeypatch.setenv("VECMETRIC_THREADS", "1")
    assert [result.result() for result in results] == [all_rows(*corpus)] * 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_child_processes(method, corpus):
    hypotheses, references = corpus
    metrics = [make_metric(key, references=references) for key in KEYS]
    expected = [metric.corpus_score(hypotheses, None).score for metric in metrics]
    with multiprocessing.get_context(method).Pool(1) as pool:
        results = [pool.apply_async(metric.corpus_score, (hypotheses, None)) for metric in metrics]
        assert [result.get(120).score for result in results] == expected
