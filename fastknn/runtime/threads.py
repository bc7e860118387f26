"""One pool of threads for the process, and the progress bar that follows its work.

A task calls kernels, and after each tells `advance` how much work it did. That is where progress is shown,
and where a task is stopped after Ctrl-C or another task's error. The calling thread runs tasks too, so a call
never waits for a pool that other calls keep busy.
"""

import contextlib
import math
import numbers
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from . import limits

T = TypeVar("T")
Progress = Callable[[float], object]  # is told each amount of work that is done

# Work is estimated in CPU cycles. Waking a thread takes about as long as this many.
WAKING = 300_000
POLL_SECONDS = 0.1  # Windows delivers Ctrl-C only between waits


class _Inherited(threading.local):
    threads = 0  # on a thread of the pool, the default of the thread whose tasks it is running


_inherited = _Inherited()


def _default() -> int:
    return _inherited.threads or limits.default_threads()


def check_jobs(n_jobs: object) -> None:
    if n_jobs is not None and not isinstance(n_jobs, numbers.Integral):
        raise TypeError(f"n_jobs must be an integer or None, not {n_jobs!r}")
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0: pass None for the default, or a number of threads")


def count(n_jobs: int | None, cycles: float) -> int:
    """How many threads to use. None obeys the user's limits; -1 allows every core, -2 all but one.

    Each thread holds the interpreter lock for about WAKING / 2 cycles. So n of them take at least
    cycles / n and n * WAKING / 2, and none is used beyond the n at which those are equal.
    """
    useful = int(math.sqrt(2 * cycles / WAKING))
    if useful < 2 or n_jobs == 1:
        return 1
    if n_jobs is None:
        allowed = _default()
    elif n_jobs < 0:
        allowed = limits.all_threads() + 1 + int(n_jobs)
    else:
        allowed = min(int(n_jobs), 4 * limits.cores())
    return max(1, min(allowed, useful))


def spans(total: int, size: int, threads: int = 1, multiple: int = 1) -> list[slice]:
    """Cut range(total) into even parts of about `size` at most, the same number for each thread."""
    parts = -(-total // (max(size, 1) * threads)) * threads
    step = -(-total // (parts * multiple)) * multiple if total else 1
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def try_to_start(thread: threading.Thread) -> bool:
    """Whether it started. None can while the interpreter exits, or once the system has too many."""
    if sys.is_finalizing():  # Python 3.11 would wait for it for ever
        return False
    try:
        thread.start()
    except RuntimeError:
        return False
    return True


class _Pool:
    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._size = 0
        self._lock = threading.Lock()

    def submit(self, call: Callable[[], None], helpers: int) -> None:
        """Have up to that many threads make the call."""
        with self._lock:
            while self._size < helpers:
                if not try_to_start(threading.Thread(target=self._serve, name="fastknn", daemon=True)):
                    break
                self._size += 1
        for _ in range(min(helpers, self._size)):
            self._calls.put(call)

    def _serve(self) -> None:
        while True:
            self._calls.get()()


_pool = _Pool()


def _reset_pool() -> None:
    global _pool
    _pool = _Pool()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_pool)


class _Cancelled(BaseException):
    """Ends a task, once another has failed."""


class _Job(Generic[T]):
    def __init__(self, task: Callable[[T, Progress], object], parts: Sequence[T], advance: Progress) -> None:
        self._task, self._parts, self._report = task, list(reversed(parts)), advance
        self._changed = threading.Condition()
        self._default = _default()
        self._helpers = 0
        self._errors: list[BaseException] = []

    def _advance(self, amount: float) -> None:
        if self._errors:
            raise _Cancelled
        self._report(amount)

    def _work(self) -> None:
        while not self._errors:
            try:
                part = self._parts.pop()
            except IndexError:
                return
            self._task(part, self._advance)

    def _help(self) -> None:
        _inherited.threads = self._default
        with self._changed:
            self._helpers += 1
        try:
            self._work()
        except BaseException as error:
            self._errors.append(error)
        with self._changed:
            self._helpers -= 1
            self._changed.notify()

    def run(self, helpers: int) -> None:
        try:
            _pool.submit(self._help, helpers)
            self._work()
            with self._changed:
                while self._helpers:
                    self._changed.wait(POLL_SECONDS)
        except BaseException as error:
            self._errors.append(error)
        if self._errors:
            raise self._errors[0]


@contextlib.contextmanager
def bar(show: bool, total: float) -> Iterator[Progress]:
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
    task: Callable[[T, Progress], object], parts: Sequence[T], threads: int, advance: Progress = float
) -> None:
    """Call `task(part, advance)` for every part."""
    if threads > 1 and len(parts) > 1:
        _Job(task, parts, advance).run(min(threads, len(parts)) - 1)
        return
    for part in parts:
        task(part, advance)


def each(function: Callable[[T], object], parts: Sequence[T], threads: int) -> None:
    """Call `function(part)` for every part; each call must be short."""
    run(lambda part, _: function(part), parts, threads)
