"""Searches after the main thread has ended, when imports and new threads may be refused."""

import pytest

SEARCH = """
    import atexit, threading
    import numpy as np
    import fastknn as fk

    def search():
        rows = np.random.default_rng(0).random((20_000, 16))
        print((fk.search(rows, rows[:300], algorithm="brute")[1].ravel() == range(300)).all())
"""


@pytest.mark.parametrize(
    "later",
    [
        "threading.Thread(target=lambda: (threading.main_thread().join(), search())).start()",
        "atexit.register(search)",
    ],
    ids=["thread", "atexit"],
)
def test_the_first_large_search(run, later):
    assert run(f"{SEARCH}\n    {later}") == "True"


def test_the_caller_does_the_work_when_no_thread_can_start(run):
    code = """
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    threading.Thread.start = refuse
    search()
    """
    assert run(SEARCH + code) == "True"


def test_the_first_use_of_an_estimator(run):
    code = """
        import atexit, threading
        import fastknn as fk

        @atexit.register
        def classify():
            print(fk.KNeighborsClassifier(1).fit([[0], [9]], [3, 4]).predict([[8]]))
    """
    assert run(code) == "[4]"
