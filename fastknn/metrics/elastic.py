"""Elastic distances between time series."""

from typing import Any

from ..inputs.layouts import Layout
from .band import band_of
from .base import Metric


class ElasticMetric(Metric):
    option_names = "window", "band", "normalize", "layout"

    def __init__(
        self,
        window: float | None = None,
        band: int | None = None,
        normalize: bool = False,
        layout: Layout = None,
    ) -> None:
        self.band, self.normalize, self.layout = band_of(window, band), normalize, layout

    @property
    def options(self) -> dict[str, Any]:
        band = self.band
        return {
            "window": band.window,
            "band": band.radius,
            "normalize": self.normalize,
            "layout": self.layout,
        }


class DTW(ElasticMetric):
    name = "dtw"
