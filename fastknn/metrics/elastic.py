"""Elastic distances between time series, within a Sakoe-Chiba band."""

import functools
import numbers
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..inputs import checks, layouts
from ..inputs.layouts import Layout
from ..kernels.elastic.recurrence import Recurrence
from ..runtime.buffers import frozen
from .base import CompiledMetric


class Band(NamedTuple):
    """A `radius` in samples, or else a fraction of the pair's longer series. Neither means no band."""

    window: float | np.ndarray | None  # an array has one for each pair
    radius: int | None

    def radii(self, lengths: np.ndarray) -> np.ndarray:
        """The radius for pairs whose longer series have these lengths."""
        if self.radius is not None:
            return np.minimum(min(self.radius, 2**62), lengths)
        return lengths if self.window is None else np.ceil(self.window * lengths - 1e-9).astype(np.int64)

    @functools.lru_cache(256)  # noqa: B019
    def radius_for(self, length: int) -> int:
        return int(self.radii(np.array(length)))

    @functools.lru_cache(8)  # noqa: B019
    def by_length(self, longest: int) -> np.ndarray:
        return frozen(self.radii(np.arange(longest + 1)))


def band_of(window: float | None, band: int | None) -> Band:
    if window is None:
        return Band(None, None if band is None else checks.whole_number(band, "band", 0))
    if band is not None:
        raise ValueError("pass window, a fraction of the length, or band, a number of samples, but not both")
    if isinstance(window, bool) or not isinstance(window, float | numbers.Real):
        raise TypeError(f"window must be a fraction from 0.0 to 1.0, not {window!r}")
    if not 0 <= window <= 1 or (window == 1 and isinstance(window, numbers.Integral)):
        raise ValueError(
            f"window is a fraction of the length, from 0.0 to 1.0, not {window}; "
            "for a radius in samples use band"
        )
    # A float32 0.1 is a little above a tenth, and would round up to one more sample.
    return Band(float(str(window)) if isinstance(window, np.floating) else float(window), None)


class ElasticMetric(CompiledMetric, Recurrence):
    """A distance between series. A subclass has a `name`, and overrides what differs from DTW's `Recurrence`.

    Each option of its own is an attribute, listed in `option_names`, and in `fields` if kernels read it.

    It may claim `above_dtw` if it is never below DTW with the same band, so that DTW's lower bounds hold.
    Otherwise it is scanned with early abandoning.
    """

    interface, fields = Recurrence, ("rooted",)
    option_names = "window", "band", "normalize", "layout"
    rooted = True
    above_dtw: ClassVar[bool] = False
    is_dtw: ClassVar[bool] = False  # if so, it scales with the series, and float32 DTW bounds it from above

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        methods = "local_cost", "join", "moves"
        cls.is_dtw = cls.rooted and all(getattr(cls, name) is getattr(Recurrence, name) for name in methods)

    def __init__(
        self,
        window: float | None = None,
        band: int | None = None,
        normalize: bool = False,
        layout: Layout = None,
    ) -> None:
        self.sakoe_chiba = band_of(window, band)
        self.window, self.band = self.sakoe_chiba
        if not isinstance(normalize, bool | np.bool_):
            raise TypeError(f"normalize must be True or False, not {normalize!r}")
        self.normalize, self.layout = bool(normalize), layouts.checked(layout)

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.option_names}


class DTW(ElasticMetric):
    """Dynamic time warping: the square root of the least sum of squared differences along a warping path."""

    name, above_dtw = "dtw", True
