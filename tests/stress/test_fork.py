import os

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork")


@pytest.mark.parametrize(
    "held", ["fastknn.indexes.scan.quantiser._fit_floats", "fastknn.searching.storage.frozen"]
)
def test_a_child_forked_in_the_middle_of_another_threads_call_can_search_and_add(run, held):
    code = f"""
        import os, pkgutil, signal, threading
        from unittest import mock
        import numpy as np, fastknn as fk

        data = np.random.default_rng(0).random((20_000, 16))
        def work(index):
            index.add(data[:1] + 1)
            return (index.query(data[:300])[1].ravel() == range(300)).all()
        assert work(fk.BruteForce(data, n_jobs=2))

        index, real = fk.BruteForce(data, n_jobs=2), pkgutil.resolve_name({held!r})
        inside, forked = threading.Event(), threading.Event()
        def hold(*args):
            inside.set(), forked.wait()
            return real(*args)
        with mock.patch({held!r}, hold):
            threading.Thread(target=work, args=[index]).start()
            inside.wait()
        if not os.fork():
            signal.alarm(60)
            os._exit(0 if work(index) else 1)
        forked.set()
        print(os.wait()[1])
    """
    assert run(code) == "0"


def test_children_forked_at_random_moments_can_predict_and_fit(run):
    code = """
        import os, signal, threading, time
        import numpy as np, fastknn as fk

        X = np.random.default_rng(0).random((20_000, 16))
        model = fk.KNeighborsClassifier(1, class_weight="balanced", n_jobs=2).fit(X, np.arange(len(X)))
        def work():
            model.partial_fit(X[:1] + 9, [0])
            return (model.predict(X[:300]) == range(300)).all()
        def keep_working():
            while True:
                work()
        assert work() and work() and work()

        for _ in range(2):
            threading.Thread(target=keep_working, daemon=True).start()
        for _ in range(20):
            time.sleep(0.002)
            if not os.fork():
                signal.alarm(60)
                os._exit(0 if work() else 1)
            if status := os.wait()[1]:
                break
        print(status, flush=True)
        os._exit(0)
    """
    assert run(code) == "0"
