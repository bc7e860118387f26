import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastknn.runtime import limits, threads


@given(st.integers(0, 5000), st.integers(0, 900), st.integers(1, 9), st.sampled_from([1, 6, 64]))
def test_spans_cover_the_range_once(total, size, count, multiple):
    spans = threads.spans(total, size, count, multiple)
    assert [i for span in spans for i in range(total)[span]] == list(range(total))
    assert all(span.start % multiple == 0 and 0 < span.stop - span.start <= size + multiple for span in spans)


def test_thread_counts(monkeypatch):
    for name, number in {"cores": 8, "all_threads": 6, "default_threads": 2}.items():
        monkeypatch.setattr(limits, name, lambda number=number: number)
    expected = {None: 2, -1: 6, -2: 5, -99: 1, 1: 1, 3: 3, 10**6: 32}
    assert {n_jobs: threads.count(n_jobs, 1e12) for n_jobs in expected} == expected
    assert threads.count(None, 1000) == 1


def test_threads_are_added_only_while_they_save_more_than_they_hold_the_lock(monkeypatch):
    monkeypatch.setattr(limits, "default_threads", lambda: 128)
    assert [threads.count(None, n * threads.WAKING) for n in (1, 2, 50, 10**6)] == [1, 2, 10, 128]


def test_parts_run_at_once_and_each_once():
    together, done = threading.Barrier(3, timeout=60), []
    threads.each(lambda part: (together.wait(), done.append(part)), range(9), 3)
    assert sorted(done) == list(range(9))


def test_a_task_may_itself_use_the_pool():
    done = []
    threads.each(lambda _: threads.each(done.append, range(5), 4), range(8), 4)
    assert len(done) == 40


@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_error_in_one_task_stops_the_endless_others(failing, error):
    def task(part, advance):
        if part == failing:
            raise error
        while True:
            advance(0)

    with pytest.raises(error):
        threads.run(task, range(9), 2)
