"""What an index keeps on the device between queries."""

from collections.abc import Callable

from ...runtime import gpu


class Resident:
    """Segments stay on the device while they fit in half of its free memory. The rest are sent each time."""

    def __init__(self) -> None:
        self.device, self.free = gpu.current(), gpu.free_bytes()
        self._capacity = self.free // 2
        self._kept: dict[int, tuple[gpu.Array, ...]] = {}

    def fetch(self, segment: slice, send: Callable[[slice], tuple[gpu.Array, ...]]) -> tuple[gpu.Array, ...]:
        """`send` makes a segment's arrays on the device."""
        if segment.start in self._kept:
            return self._kept[segment.start]
        arrays = send(segment)
        self._capacity -= sum(array.nbytes for array in arrays)
        if self._capacity >= 0:
            self._kept[segment.start] = arrays
        return arrays
