"""Keeping Ctrl-C out of the compiler, without touching any signal handler.

LLVM's callbacks into Python swallow a KeyboardInterrupt, and inside Numba it can end a generator that every
later compilation needs. Python runs signal handlers only on the main thread, so that thread hands compilation
to another and waits. If it is interrupted, the other finishes its kernel in the background.
"""

import threading
import traceback
from collections.abc import Callable
from typing import TypeVar

from . import internals, threads

T = TypeVar("T")


def _importing() -> bool:
    names = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
    return "<frozen importlib._bootstrap>" in names


def shielded(function: Callable[[], T]) -> T:
    """The result of a function, which is run where no signal handler can interrupt it."""
    # The other thread would wait for ever for a lock that this one holds: the compiler's, or a module's.
    if (
        threading.current_thread() is not threading.main_thread()
        or internals.holds_compiler()
        or _importing()
    ):
        return function()

    results: list[T] = []
    errors: list[BaseException] = []
    done = threading.Event()

    def run() -> None:
        try:
            results.append(function())
        except BaseException as error:
            errors.append(error)
        done.set()

    thread = threading.Thread(target=run, name="fastknn compiler")  # not a daemon: exit must wait for LLVM
    if not threads.try_to_start(thread):
        return function()
    while not done.wait(threads.POLL_SECONDS):  # an interrupted `join` would mark the thread as finished
        pass
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]
