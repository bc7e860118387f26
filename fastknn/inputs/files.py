"""Arrays that are mapped from files: which of them an index leaves there, and noticing when one changes."""

import contextlib
import contextvars
import os
import weakref

import numpy as np

LARGE = 2**26  # bytes; a smaller mapping is copied unless the caller says otherwise

# Set while `load` opens a file that its caller wants mapped, since a pickle passes no arguments.
keep_mapped = contextvars.ContextVar("keep_mapped", default=False)


def mapping(array: object) -> np.memmap | None:
    """The file mapping that the array is a view of, if there is one."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and array.mode:
            return array
        array = array.base
    return None


def stays_on_disk(array: np.ndarray, copy: bool) -> bool:
    """Whether an index leaves the array in its file. Unasked, the file must be one that it can watch."""
    if (mapped := mapping(array)) is None:
        return False
    if not copy or keep_mapped.get():
        return True
    return array.nbytes > LARGE and mapped.mode == "r" and os.access(mapped.filename or "", os.R_OK)


class Watch:
    """The size and the time of last change of a mapped file.

    It holds the file open, so it follows the one that is mapped. Renaming or deleting that, or putting
    another in its place, changes no mapped value and is no error.
    """

    def __init__(self, path: str) -> None:
        self._path, self._descriptor = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        # A write through another mapping moves the time only if its page was clean.
        with contextlib.suppress(OSError):
            os.fsync(self._descriptor)
        self._first = self._state()

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def check(self) -> None:
        if self._state() != self._first:
            raise ValueError(
                f"{self._path} has changed since this index mapped its rows from it; build the index again. "
                "To change such a file safely, write a new one and rename it over the old"
            )


def watch(array: np.ndarray) -> Watch | None:
    """None for an array in memory, and for a file that has no name."""
    mapped = mapping(array)
    if mapped is None or not os.access(mapped.filename or "", os.R_OK):
        return None
    return Watch(str(mapped.filename))
