"""Collections of time series: read from files or frames, or generated."""

from .loading import load_series, series_from_frame
from .synthetic import cylinder_bell_funnel

__all__ = ["cylinder_bell_funnel", "load_series", "series_from_frame"]
