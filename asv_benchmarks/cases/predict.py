"""The cost of a call: a fitted classifier is asked about one query at a time."""

from functools import partial

import numpy as np

import fastknn as fk

from .. import data
from ..registry import Case, Peer


def _one_at_a_time(library, rows, queries):
    model = library.KNeighborsClassifier(5).fit(rows, np.arange(len(rows)) % 3)
    return np.concatenate([model.predict(query[None]) for query in queries])


def _scikit_learn(rows, queries):
    from sklearn import neighbors

    return _one_at_a_time(neighbors, rows, queries)


CASES = [
    Case(
        "predict",
        f"500 single queries, width {width}",
        partial(data.gaussian, width, 1000, 500, np.float64),
        partial(_one_at_a_time, fk),
        {"scikit-learn": Peer(_scikit_learn)},
        target=5,
    )
    for width in (8, 64)
]
