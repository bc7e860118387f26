"""The Sakoe-Chiba band, from the options `window` and `band`."""

import functools
import numbers
from typing import Any, NamedTuple, cast

import numpy as np

from ..inputs import checks
from ..runtime.buffers import frozen

Collection = Any


class Band(NamedTuple):
    """A `radius` in samples, or else a fraction of the pair's longer series. Neither means no band."""

    window: Any  # a float, or an array with one for each pair
    radius: int | None

    def radii(self, lengths: Any) -> Any:
        """The radius for pairs whose longer series have these lengths."""
        if self.radius is not None:
            return np.minimum(min(self.radius, 2**62), lengths)
        return lengths if self.window is None else np.ceil(self.window * lengths - 1e-9).astype(np.int64)

    @functools.lru_cache(256)  # noqa: B019
    def radius_for(self, length: int) -> int:
        return int(self.radii(length))

    @functools.lru_cache(8)  # noqa: B019
    def by_length(self, longest: int) -> np.ndarray:
        return frozen(self.radii(np.arange(longest + 1)))

    def between(
        self, a: Collection, a_indices: np.ndarray, b: Collection, b_indices: np.ndarray
    ) -> np.ndarray:
        """The radius of each listed pair."""
        return self.radii(np.maximum(a.series.lengths[a_indices], b.series.lengths[b_indices]))

    def widest(self, a: Collection, b: Collection) -> int:
        """The farthest that any pair's band reaches from the diagonal."""
        longest = max(a.longest, b.longest)
        return min(longest, self.radius_for(longest) + longest - min(a.shortest, b.shortest))

    def cells(self, a: Collection, b: Collection) -> int:
        """The most cells, times channels, that a pair from these collections has."""
        longest = max(a.longest, b.longest)
        across = self.radius_for(longest) + self.widest(a, b) + 1
        return min(a.longest * b.longest, longest * across) * a.channels


def band_of(window: Any, band: Any) -> Band:
    if window is None:
        return Band(None, None if band is None else checks.whole_number(band, "band", 0))
    if band is not None:
        raise ValueError("pass window, a fraction of the length, or band, a number of samples, but not both")
    if isinstance(window, bool) or not isinstance(window, float | numbers.Real):
        raise TypeError(f"window must be a fraction from 0.0 to 1.0, not {window!r}")
    if not 0 <= cast(float, window) <= 1 or (window == 1 and isinstance(window, numbers.Integral)):
        raise ValueError(
            f"window is a fraction of the length, from 0.0 to 1.0, not {window}; "
            "for a radius in samples use band"
        )
    # A float32 0.1 is a little above a tenth, and would round up to one more sample.
    return Band(float(str(window)) if isinstance(window, np.floating) else float(window), None)
