"""Runs a job's blocks in order, here or on a Dask cluster."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

_logger = logging.getLogger(__name__)


def ordered_map(
    work: Callable[[Any, Item], Output],
    shared: Any,
    items: Iterable[Item],
    client: Any = None,
    settings: Callable[[Any], list[str]] = lambda _: [],
) -> Generator[Output, None, None]:
    """`work(shared, item)` for each item, lazily and in order.

    With a `distributed.Client`, each worker receives and builds `shared` once, and only two items
    per worker thread are read ahead. Dask reruns the items of a worker that dies. A worker on which
    `settings(shared)` differs from the caller's fails the job.
    """
    if client is None:
        return (work(shared, item) for item in items)
    from vecmetric.parallel.cluster_job import Job

    return _map_on_cluster(Job(work, shared, settings), items, client)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, or `None` for no address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    try:
        client = Client(address, set_as_default=False)
    except OSError as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client


def _map_on_cluster(job: Any, items: Iterable[Any], client: Any) -> Generator[Any, None, None]:
    from vecmetric.parallel.cluster_job import result_of, run

    client.register_plugin(job)
    if not client.nthreads():
        _logger.info("waiting for a worker to join the Dask cluster")
    pending: deque[Any] = deque()
    try:
        for item in items:
            # As bytes, so that Dask does not search the texts for tasks.
            pending.append(client.submit(run, job.name, pickle.dumps(item), pure=False))
            # Asked each time, since workers come and go.
            limit = 2 * max(1, sum(client.nthreads().values()))
            while len(pending) >= limit:
                yield result_of(pending.popleft())
        while pending:
            yield result_of(pending.popleft())
    finally:
        if client.status == "running":
            client.cancel(list(pending))
            client.unregister_worker_plugin(job.name)
