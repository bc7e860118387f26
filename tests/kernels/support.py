"""The screens that this CPU offers, each with the metrics that use it."""

import numpy as np
import pytest

from fastknn.indexes.metric import resolve
from fastknn.indexes.scan.ladder import ladder
from tests import hard


def rungs(options, data):
    return ladder(resolve(width=data.shape[1], **options), data)


each_rung = pytest.mark.parametrize(
    ("kind", "options"),
    [
        pytest.param(rung.kind, options, id=f"{rung.kind.__name__}-{name}")
        for name, options in hard.METRICS.items()
        for rung in rungs(options, np.empty((1, 16)))
    ],
)
