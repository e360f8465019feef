"""Keeps torch's work off threads that may end.

A thread that has used MKL, torch's matrix library, takes MKL's allocator lock as it ends, and so do
its OpenMP workers. That happens after `join` has returned. A process forked at that moment inherits
the lock, held by nobody, and hangs in its first matrix product. So any thread but the main one
hands its work to a thread that stays until the program ends.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial, wraps
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")


class _LastingThread(threading.Thread):
    """Not a `ThreadPoolExecutor`, which refuses work once the main thread has finished."""

    def __init__(self) -> None:
        super().__init__(name="vecmetric-torch", daemon=True)
        self.jobs: SimpleQueue[tuple[Callable[[], Any], int, Future[Any]]] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            self._do(*self.jobs.get())

    def _do(self, work: Callable[[], Any], threads: int, outcome: Future[Any]) -> None:
        try:
            if torch.get_num_threads() != threads:  # Each thread has its own count.
                torch.set_num_threads(threads)
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)


_idle: list[_LastingThread] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def on_lasting_thread(function: Callable[P, T]) -> Callable[P, T]:
    """Decorates a function that computes with torch. Call it with none of its locks held."""

    @wraps(function)
    def call(*args: P.args, **named: P.kwargs) -> T:
        caller = threading.current_thread()
        lasts = caller is threading.main_thread() or isinstance(caller, _LastingThread)
        # The current GPU and stream belong to the caller's thread, and CUDA never survives fork.
        if lasts or torch.cuda.is_initialized():
            return function(*args, **named)
        try:
            thread = _idle.pop()
        except IndexError:
            thread = _LastingThread()
        outcome: Future[T] = Future()
        thread.jobs.put((partial(function, *args, **named), torch.get_num_threads(), outcome))
        try:
            return outcome.result()
        finally:
            _idle.append(thread)

    return call
