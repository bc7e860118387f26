"""What an index keeps on the device between queries."""

from collections.abc import Callable
from typing import Any

from ...runtime import gpu


class Resident:
    """Segments stay on the device while they fit in half of its free memory. The rest are sent each time."""

    def __init__(self) -> None:
        self.device, self.free = gpu.current(), gpu.free_bytes()
        self._room = self.free // 2
        self._kept: dict[int, Any] = {}

    def fetch(self, segment: slice, send: Callable[[slice], tuple[Any, ...]]) -> Any:
        """`send` makes a segment's arrays on the device."""
        if segment.start in self._kept:
            return self._kept[segment.start]
        arrays = send(segment)
        self._room -= sum(array.nbytes for array in arrays)
        if self._room >= 0:
            self._kept[segment.start] = arrays
        return arrays
