"""A real Dask scheduler and two worker processes, all on 127.0.0.1."""

import os
import signal
import socket
import time

import pytest

from tests.commands import output, refusal, write_lines
from vecmetric import BLEU, CHRF, METEOR, FunctionMetric, VecMLPMetric, mbr, streaming
from vecmetric.parallel.cluster import ordered_map

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves HTTP even with no dashboard, by default on a fixed port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        for pid in [os.getpid(), *client.run(os.getpid).values()]:
            listening = [c for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"]
            assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        yield client


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in (streaming, mbr):
        monkeypatch.setattr(module, "block_size", lambda metrics: 2000)


def test_scores_and_choices_equal_local_ones(client, sample):
    corpus = sample.hypotheses, [sample.references]

    def results(**where):
        metrics = [BLEU(), CHRF(), VecMLPMetric()]
        scores = streaming.corpus_scores(metrics, *corpus, **where)
        candidates = zip(sample.worse, sample.hypotheses, sample.references, strict=True)
        return (
            [score.format(4) for score in scores],
            [str(metric.get_signature()) for metric in metrics],
            list(streaming.segment_scores(CHRF(), *corpus, **where)),
            [choice.text for choice in mbr.select(CHRF(), candidates, **where)],
        )

    assert results(client=client) == results()


@pytest.mark.parametrize("arguments", ["ref -i a -sl -m chrf", "ref -i a b -par", "mbr a b ref"])
def test_commands_print_what_they_print_locally(client, sample, tmp_path, arguments):
    for name, lines in [("ref", sample.references), ("a", sample.hypotheses), ("b", sample.worse)]:
        write_lines(tmp_path / name, lines)
    remote = output(f"{arguments} --scheduler {client.scheduler.address}", tmp_path, "blocks")
    assert remote == output(arguments, tmp_path)


def test_each_worker_loads_once_and_little_is_read_ahead(client):
    class Model:
        def __reduce__(self):
            return os.urandom, (8,)  # Differs each time that it is loaded.

    def work(model, item):
        time.sleep(0.05)
        return item, os.getpid(), model

    read, seen = [], set()
    items = (read.append(item) or item for item in range(20))
    for index, (item, *worker) in enumerate(ordered_map(work, Model(), items, client)):
        assert item == index and len(read) <= index + 4
        seen.add(tuple(worker))
    assert len(seen) == len(dict(seen)) == 2
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "vecmetric" not in str(plugins)


def test_a_workers_error_reaches_the_caller(client):
    with pytest.raises(TypeError, match="should be a string, not None"):
        streaming.corpus_scores([CHRF()], ["a", None], [["a", "b"]], client=client)


def test_workers_of_another_version_are_refused(client, monkeypatch):
    monkeypatch.setattr("vecmetric.parallel.cluster_job.__version__", "0.0")
    with pytest.raises(RuntimeError, match=r"vecmetric 0\.0 .*same versions"):
        streaming.corpus_scores([CHRF()], ["a"], [["a"]], client=client)


def test_workers_that_would_sign_otherwise_are_refused(client, monkeypatch):
    monkeypatch.setattr("Stemmer.version", lambda: "0.0")
    with pytest.raises(RuntimeError, match=r"signed snowball:0\.0"):
        streaming.corpus_scores([METEOR()], ["a"], [["a"]], client=client)


def test_a_gpu_worker_takes_a_cpu_clients_job_only_in_float32(monkeypatch):
    from vecmetric.parallel.cluster_job import Job

    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    fast, exact = (
        Job(print, {"": [VecMLPMetric("accurate", precision=precision)]}, streaming._settings)
        for precision in ("fast", "float32")
    )
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("vecmetric.backends.device._cuda_may_start", True)
    for job in (fast, exact):
        job.setup(None)
    assert exact.load()[0] is print
    with pytest.raises(RuntimeError, match=r"precision:bfloat16.*--precision float32"):
        fast.load()


def test_job_survives_a_killed_worker(client, sample):
    hypotheses, references = sample.hypotheses * 6, sample.references * 6
    workers = set(client.run(os.getpid).values())
    scores = []
    for score in streaming.segment_scores(CHRF(), hypotheses, [references], client=client):
        scores.append(score)
        if len(scores) == 20:
            os.kill(min(workers), signal.SIGKILL)
    assert scores == pytest.approx(CHRF().segment_scores(hypotheses, [references]).tolist())
    client.wait_for_workers(2, timeout=60)
    assert set(client.run(os.getpid).values()) != workers


def test_silent_scheduler_gets_one_line(sample):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        arguments = f"ref.en -i system-a.en --scheduler 127.0.0.1:{unanswered.getsockname()[1]}"
        message = refusal(arguments, sample.folder, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="1s")
    assert "no Dask scheduler answers" in message


def test_a_users_function_needs_no_references(client, sample):
    def gap(hypotheses, references, sources):
        return [len(h) - len(s) for h, s in zip(hypotheses, sources, strict=True)]

    metric, texts, sources = (
        FunctionMetric(gap, needs_references=False),
        sample.worse,
        sample.sources,
    )
    scores = streaming.segment_scores(metric, texts * 9, None, sources=sources * 9, client=client)
    assert list(scores) == gap(texts, None, sources) * 9
    assert "src:yes" in str(metric.get_signature())
