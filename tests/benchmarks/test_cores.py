"""The model of many cores, on tasks whose scaling is known."""

import numpy as np

from asv_benchmarks import cores
from fastknn.kernels.finite import all_finite
from fastknn.runtime import threads
from fastknn.runtime.buffers import frozen


def test_time_in_kernels_is_told_from_time_that_holds_the_lock():
    model, rows = cores.Model(), frozen(np.ones((1, 2**22)))
    all_finite(rows)
    seconds, locked = model.locked(lambda: all_finite(rows))
    assert locked < seconds
    seconds, locked = model.locked(rows.sum)
    assert locked == seconds > 0


def test_tasks_take_the_longer_of_their_schedule_and_their_lock(monkeypatch):
    monkeypatch.setattr(cores.time, "perf_counter", lambda: 0.0)
    for locked, expected in [(0.0, 2.0), (0.5, 4.0)]:
        model = cores.Model()
        monkeypatch.setattr(model, "locked", lambda call, locked=locked: (1.0, locked))
        model.run(None, range(8), 4)
        assert abs(model.saved + expected) < 0.01


def test_a_call_is_planned_for_the_modelled_cores():
    counts = set()
    cores.modelled_seconds(lambda: counts.add(threads.count(None, 1e12)), 64)
    assert counts == {64}
