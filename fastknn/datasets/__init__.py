"""Collections of time series: read from files, or generated."""

from .loading import load_series
from .synthetic import cylinder_bell_funnel

__all__ = ["cylinder_bell_funnel", "load_series"]
