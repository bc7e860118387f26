"""The quantised filters that this CPU offers, each with the metrics that use it."""

import pytest

from fastknn import metrics
from fastknn.indexes.scan.routes import quantised_filters
from tests import hard


def metric_of(options, width):
    others = {name: value for name, value in options.items() if name != "metric"}
    return metrics.vector_metric(options.get("metric", "euclidean"), width, others)


def _each(filters_of):
    cases = [
        pytest.param(kind, options, id=f"{kind.__name__}-{name}")
        for name, options in hard.METRICS.items()
        for kind in filters_of(metric_of(options, 16))
    ]
    return pytest.mark.parametrize(("kind", "options"), cases)


each_quantised = _each(quantised_filters)
each_in_place = _each(lambda metric: [metric.in_place] if metric.in_place else [])
