"""Bounding and warping listed pairs of series on the device."""

from typing import NamedTuple

import numpy as np

from ...kernels.elastic.series import Series
from ...kernels.gpu import warping as kernels
from ...metrics.elastic import ElasticMetric
from ...runtime import gpu, threads
from ...runtime.gpu import Array
from ..series.collection import Collection
from ..series.exact import Pairs

THREADS = 2**17  # the most pairs warped at once; each keeps a row of its band in memory
LAUNCH_CELLS = 2**39  # the most cells in one launch, which Ctrl-C has to wait for


class Sent(NamedTuple):
    """Series on the device."""

    planes: Array
    places: Array  # starts and lengths


def send(planes: np.ndarray, series: Series, n_jobs: int | None) -> Sent:
    return Sent(gpu.upload(planes, n_jobs), gpu.upload(np.stack([series.starts, series.lengths])))


class Warper:
    """Launches kernels for pairs from two collections. Pair i is series qs[i] of `a` and rs[i] of `b`."""

    def __init__(self, pairs: Pairs) -> None:
        self.cells, self._channels = pairs.cells, pairs.rows.channels
        self._across = (
            min(2 * pairs.widest + 1, pairs.queries.longest + pairs.rows.longest) + 2 * kernels.STRIP
        )

    def bounds(self, a: Sent, b: Sent, qs: Array, rs: Array) -> Array:
        """Two rows: each pair's LB_Webb, and LB_Keogh on its rows."""
        sums = gpu.arrays().zeros((2, len(qs)), np.float32)
        gpu.launch(kernels.lb_webb, len(qs) * kernels.PAIR_THREADS, *a, *b, self._channels, qs, rs, sums)
        return sums

    def totals(self, a: Sent, b: Sent, *pairs: Array) -> Array:
        """`pairs` are qs, rs, radii, limits and rests, as the kernel takes them."""
        xp, count, dtype = gpu.arrays(), len(pairs[0]), a.planes.dtype
        at_once = gpu.at_once(min(THREADS, count, 2**27 // self._across + 1))
        out, edges = xp.empty(count, dtype), xp.empty((self._across, at_once), dtype)
        kernel = kernels.warp(dtype.type, self._channels > 1)
        for part in threads.spans(count, LAUNCH_CELLS // self.cells):
            own = [column[part] for column in pairs]
            gpu.launch(kernel, at_once, *a, *b, self._channels, *own, edges, out[part])
            if part.stop < count:
                gpu.download(out[:1])  # waits, so that Ctrl-C is not queued behind every launch
        return out


def _exact(collection: Collection) -> Sent:
    return send(collection.in_float64.values[None], collection.series, None)


class DevicePairs(Pairs):
    """Pairs for a table of DTW, where nothing can be ruled out and the device computes in float64."""

    table = Pairs.table_by_pairs

    def __init__(self, metric: ElasticMetric, queries: Collection, rows: Collection) -> None:
        super().__init__(metric, queries, rows)
        self._device = gpu.current()
        with gpu.using(self._device):
            self._sent = _exact(rows)

    def measure(
        self, qs: np.ndarray, rs: np.ndarray, radii: np.ndarray, thresholds: np.ndarray
    ) -> np.ndarray:
        with gpu.using(self._device):
            listed, unused = map(gpu.upload, (qs, rs, radii)), gpu.arrays().empty(len(qs))
            totals = gpu.download(
                Warper(self).totals(_exact(self.queries), self._sent, *listed, unused, unused)
            )
        return self._rescaled(np.sqrt(totals) if self.metric.rooted else totals, qs, rs, radii, thresholds)
