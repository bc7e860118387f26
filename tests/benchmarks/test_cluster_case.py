import os
from unittest import mock

import numpy as np

from asv_benchmarks.cases import cluster


def test_starting_workers_leaves_later_peers_their_threads():
    with mock.patch.dict(os.environ):
        os.environ.pop("OMP_NUM_THREADS", None)
        cluster.Rows(np.ones((32, 2)))
        assert "OMP_NUM_THREADS" not in os.environ
