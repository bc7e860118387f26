"""Rows that can grow while other threads read them."""

import numpy as np

from ..inputs import arrays, files
from ..runtime import capacity
from ..runtime.buffers import frozen


class Rows:
    """A read-only array, at the start of a buffer that later versions may fill further."""

    def __init__(
        self, array: np.ndarray, buffer: list[np.ndarray] | None = None, file: files.Watch | None = None
    ) -> None:
        """The first later version takes the `buffer`. `file` is the one that the array is mapped from."""
        self._array, self._file, self.buffer = array, file, buffer or []
        self.shape, self.dtype = array.shape, array.dtype

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def array(self) -> np.ndarray:
        if self._file:
            self._file.check()
        return self._array

    def extended(self, more: np.ndarray) -> "Rows":
        """Amortised constant time for each row. The type widens only if the new values need it."""
        more = arrays.narrowed(more, self.dtype)
        old, new, dtype = len(self), len(self) + len(more), np.promote_types(self.dtype, more.dtype)
        try:
            buffer = self.buffer.pop()
        except IndexError:
            buffer = None
        if buffer is None or new > len(buffer) or dtype != buffer.dtype:
            capacity.require(new * dtype.itemsize * more[:1].size, "a longer copy of the rows", "add fewer")
            buffer = np.empty((max(new, old + old // 2), *more.shape[1:]), dtype)
            buffer[:old] = self.array
        buffer[old:new] = more
        return Rows(frozen(buffer[:new]), [buffer])
