"""Series that break careless DTW searches: every generator of `hard`, and some that only warping notices."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from tests import hard

ROUTES = {  # small searches would only scan
    "cascade": {"gain": np.inf, "classes": 0},
    "classes": {"gain": np.inf, "classes": 1.7},
    "scan": {"gain": 0, "classes": 0},
}


def routed(index, route, **fields):
    """An index of the same series whose searches go that way, whatever it costs."""
    other = index.with_rows([])
    other.snapshot = index.snapshot.requesting(**{**index.snapshot.requested, **ROUTES[route], **fields})
    return other


def walks(rng, n, length):
    """Smooth enough for the lower bounds to bite."""
    return rng.standard_normal((n, length)).cumsum(axis=1)


def offset_walks(rng, n, length):
    return walks(rng, n, length) + 1e6


def warped_copies(rng, n, length):
    """A few shapes at varying speeds, nudged by less than float32 resolves."""
    times = np.sort(rng.integers(length, size=(n, length)))
    return walks(rng, 3, length)[rng.integers(3, size=(n, 1)), times] + 1e-9 * hard.gaussian(rng, n, length)


def spikes(rng, n, length):
    """One spike each, so that a band one sample too wide or narrow changes the answer."""
    return hard.one_hot(rng, n, length) * rng.integers(1, 4, (n, 1)) * 1.0


def levels(rng, n, length):
    """Nearly flat series, for which the lower bounds are tight."""
    return rng.integers(8, size=(n, 1)) * 0.1 + 1e-8 * hard.gaussian(rng, n, length)


def steps(rng, n, length):
    """Flat stretches, where many paths tie."""
    return (hard.ties(rng, n, length) * (rng.random((n, length)) < 0.15)).cumsum(axis=1)


def extremes(rng, n, length):
    return walks(rng, n, length) * rng.choice([1e-300, 1, 1e300], (n, 1))


_OWN = {own.__name__: own for own in (walks, offset_walks, warped_copies, spikes, levels, steps, extremes)}
GENERATORS = {**_OWN, **hard.GENERATORS}


class Source(NamedTuple):
    """A kind of series. With `ragged`, lengths run from that share of `length` up to all of it."""

    name: str
    seed: int = 0
    length: int = 40
    channels: int = 1
    ragged: float | None = None

    def draw(self, rows, queries):
        """(rows, queries), as lists of arrays (channels, length). The last query is a copy of a row."""
        rng, count = np.random.default_rng(self.seed), rows + queries - 1
        shortest = self.channels  # fewer samples than channels would need `layout`
        longest = max(self.length, shortest)
        values = GENERATORS[self.name](rng, count * self.channels, longest).reshape(count, -1, longest)
        shortest = longest if self.ragged is None else max(shortest, int(self.ragged * longest))
        series = [one[:, : rng.integers(shortest, longest + 1)] for one in values]
        return series[queries - 1 :], [*series[: queries - 1], series[-1]]


names = st.sampled_from(list(_OWN)) | hard.names
lengths = st.sampled_from([40, 1, 2, 3, 4, 5, 8, 15, 16, 17, 33, 67, 101])
sources = st.builds(
    Source, names, hard.seeds, lengths, st.sampled_from([1, 1, 2, 3]), st.sampled_from([None, None, 0.8, 0])
)
bands = st.sampled_from(
    [{"window": 0.1}, {}, {"band": 0}, {"band": 1}, {"band": 3}, {"band": 500}, {"window": 0.5}]
)
options = st.builds(lambda band, on: {**band, "normalize": on}, bands, st.sampled_from([False, False, True]))
