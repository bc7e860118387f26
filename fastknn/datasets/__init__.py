"""Collections of time series: read from files or frames, or generated."""

from .frames import series_from_frame
from .loading import load_series
from .synthetic import cylinder_bell_funnel

__all__ = ["cylinder_bell_funnel", "load_series", "series_from_frame"]
