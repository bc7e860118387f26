"""Elastic distances between time series."""

from .base import Metric


class ElasticMetric(Metric):
    option_names = "window", "band", "normalize", "layout"


class DTW(ElasticMetric):
    name = "dtw"
