"""Imports after the main thread has ended: on a thread that outlives it, or in an `atexit` handler."""

import importlib
import threading


def allow_imports() -> None:
    """Let SciPy, scikit-learn and Dask be imported for the first time, even now.

    They import the executors of `concurrent.futures`, which ask to be told when the main thread ends, and
    Python refuses that request once it has.
    """
    if not getattr(threading, "_SHUTTING_DOWN", False):
        return
    original = vars(threading).get("_register_atexit")
    vars(threading)["_register_atexit"] = lambda *_: None
    try:
        importlib.import_module("concurrent.futures.process")
        importlib.import_module("concurrent.futures.thread")
    finally:
        vars(threading)["_register_atexit"] = original
