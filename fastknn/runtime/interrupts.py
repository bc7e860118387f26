"""Keeping Ctrl-C out of the compiler.

LLVM's callbacks into Python swallow the exception. Inside Numba it can end a generator that every later
compilation needs.
"""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Deliver a Ctrl-C that arrives within the block at its end."""
    handler, arrived = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda *arguments: arrived.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrived:
            handler(*arrived[0])
