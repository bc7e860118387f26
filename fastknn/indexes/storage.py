"""Rows that can grow while other threads read them."""

import dataclasses

import numpy as np

from ..runtime.buffers import frozen
from . import room


@dataclasses.dataclass(frozen=True)
class Rows:
    """A read-only array, at the start of a buffer that later versions may fill further."""

    array: np.ndarray
    buffer: list[np.ndarray] = dataclasses.field(default_factory=list)  # the first later version takes it

    def __len__(self) -> int:
        return len(self.array)

    def extended(self, more: np.ndarray) -> "Rows":
        """Amortised constant time for each row. The type widens if the new rows need it."""
        old, new, dtype = len(self), len(self) + len(more), np.promote_types(self.array.dtype, more.dtype)
        try:
            buffer = self.buffer.pop()
        except IndexError:
            buffer = None
        if buffer is None or new > len(buffer) or dtype != buffer.dtype:
            room.require(new * dtype.itemsize * more[:1].size, "a longer copy of the rows", "add fewer")
            buffer = np.empty((max(new, old + old // 2), *more.shape[1:]), dtype)
            buffer[:old] = self.array
        buffer[old:new] = more
        return Rows(frozen(buffer[:new]), [buffer])
