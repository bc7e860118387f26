"""One pool of threads for the process, and the progress bar that follows its work.

A task is a generator that calls kernels and yields, after each, how much work it did. The yields are where
progress is shown and where a task stops after Ctrl-C or another task's error. The calling thread runs tasks
too, so a call never waits for a pool that other calls keep busy.
"""

import contextlib
import functools
import numbers
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from numba.core import config

T = TypeVar("T")

# Work is estimated in CPU cycles. Waking a thread takes about as long as this many.
WAKING = 300_000


@functools.cache
def _cores() -> int:
    import joblib  # slow to import, and small calls never ask

    return min(joblib.cpu_count(), config.NUMBA_NUM_THREADS)


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and not isinstance(n_jobs, numbers.Integral):
        raise TypeError(f"n_jobs must be an integer or None, not {n_jobs!r}")
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0: pass None for all cores, or a number of threads")


def count(n_jobs: int | None, cycles: float) -> int:
    """How many threads a job deserves. None and -1 allow every core, -2 all but one, and so on."""
    useful = int(cycles // WAKING)
    if useful < 2 or n_jobs == 1:
        return 1
    allowed = (
        _cores() if n_jobs is None else _cores() + 1 + n_jobs if n_jobs < 0 else min(n_jobs, 4 * _cores())
    )
    return max(1, min(int(allowed), useful))


def spans(total: int, size: int, threads: int = 1, multiple: int = 1) -> list[slice]:
    """Cut range(total) into even parts of about `size` at most, the same number for each thread."""
    parts = -(-total // (max(size, 1) * threads)) * threads
    step = -(-total // (parts * multiple)) * multiple if total else 1
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


class _Pool:
    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._size = 0
        self._lock = threading.Lock()

    def enlist(self, call: Callable[[], None], helpers: int) -> None:
        with self._lock:
            while self._size < helpers:
                threading.Thread(target=self._serve, name="fastknn", daemon=True).start()
                self._size += 1
        for _ in range(helpers):
            self._calls.put(call)

    def _serve(self) -> None:
        while True:
            self._calls.get()()


_pool = _Pool()


def _start_afresh() -> None:
    global _pool
    _pool = _Pool()
    _cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


class _Job:
    def __init__(self, tasks: Iterable[Iterable[float]], advance: Callable[[float], Any]) -> None:
        self._tasks, self._advance = iter(tasks), advance
        self._changed = threading.Condition()
        self._helpers = 0
        self._errors: list[BaseException] = []

    def _work(self) -> None:
        while not self._errors:
            with self._changed:
                task = next(self._tasks, None)
            if task is None:
                return
            for amount in task:
                if self._errors:
                    return
                self._advance(amount)

    def help(self) -> None:
        with self._changed:
            self._helpers += 1
        try:
            self._work()
        except BaseException as error:
            self._errors.append(error)
        with self._changed:
            self._helpers -= 1
            self._changed.notify()

    def lead(self, helpers: int) -> None:
        try:
            _pool.enlist(self.help, helpers)
            self._work()
            with self._changed:
                while self._helpers:
                    self._changed.wait(0.1)  # Windows delivers Ctrl-C only between waits
        except BaseException as error:
            self._errors.append(error)
        if self._errors:
            raise self._errors[0]


@contextlib.contextmanager
def bar(show: bool, total: float) -> Iterator[Callable[[float], Any]]:
    """A function that any thread may call with work done, out of `total`."""
    if not show:
        yield float
        return
    from tqdm.auto import tqdm

    lock = threading.Lock()
    with tqdm(total=total, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as shown:

        def advance(amount: float) -> None:
            with lock:
                shown.update(min(amount, total - shown.n))

        yield advance
        advance(total)


def run(
    task: Callable[[T], Iterable[float]],
    parts: Sequence[T],
    threads: int,
    advance: Callable[[float], Any] = float,
) -> None:
    """Run `task(part)` to its end for every part."""
    if threads > 1 and len(parts) > 1:
        _Job(map(task, parts), advance).lead(min(threads, len(parts)) - 1)
        return
    for part in parts:
        for amount in task(part):
            advance(amount)


def each(function: Callable[[T], Any], parts: Sequence[T], threads: int) -> None:
    """Call `function(part)` for every part; each call must be short."""

    def task(part: T) -> Iterator[float]:
        function(part)
        yield 0

    if len(parts) == 1:
        function(parts[0])
    else:
        run(task, parts, threads)
