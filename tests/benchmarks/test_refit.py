import itertools
from functools import partial

import pytest

from asv_benchmarks import refit
from fastknn.metrics.minkowski import Euclidean
from fastknn.searching import costs


def test_known_constants_are_recovered_from_synthetic_timings():
    """They include a tuple's, and a factor on other constants."""
    start, metrics = refit.present(), [Euclidean(width) for width in (2, 16, 300)]
    factors = {("BUILDING_ROW", 1): 2, ("TREE_CALL", None): 0.5, ("PAIR", None): 1.5, ("REFINING", None): 2}
    truth = start | {key: factor * start[key] for key, factor in factors.items()}
    estimates = [
        *(partial(costs.building, *case) for case in itertools.product(metrics, (99, 10**6), (True, False))),
        *(partial(cost, metric) for cost in (costs.exact, costs.candidate) for metric in metrics),
    ]
    fitted = refit.fit(estimates, refit.estimated(estimates, truth))
    assert fitted == pytest.approx({key: truth[key] for key in fitted}, rel=0.03)
    assert factors.keys() <= fitted.keys()
    assert ("SCORE", None) not in fitted
    assert refit.present() == start


def test_the_report_follows_the_planner(monkeypatch, capsys):
    monkeypatch.setattr(refit, "seconds", lambda prepare: 1e-3)
    refit.report(list(refit.scans(widths=[16], sizes=[500])))
    fitted, _, rest = capsys.readouterr().out.partition("Not reached")
    assert all(f"| {name} |" in fitted for name in ("FEW_PAIR", "MANY_PAIR", "SCORE", "ENCODING_ROW"))
    assert "BUILDING_ROW[1]" in rest
