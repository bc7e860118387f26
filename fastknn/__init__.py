"""Fast, exact nearest neighbours for vectors and time series."""

__version__ = "0.1.0"
