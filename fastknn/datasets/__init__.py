"""Collections of time series: read from files, or generated."""

from fastknn.datasets.loading import load_series
from fastknn.datasets.synthetic import cylinder_bell_funnel

__all__ = ["cylinder_bell_funnel", "load_series"]
