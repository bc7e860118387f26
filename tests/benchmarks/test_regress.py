import math
import re

import pytest

from asv_benchmarks import regress


def verdict(unit, pairs):
    """Whether a benchmark with these readings, pass by pass, regressed; and how many passes it had."""
    name = f"suite.Calls.{'time' if unit == 'seconds' else 'track'}_it('p=1.5 (a+b)')"
    left = iter(pairs)

    def measure(base, head, patterns):
        readings = {name: (unit, *next(left)), "other": ("seconds", 1, 1)}
        return {key: own for key, own in readings.items() if re.search("|".join(patterns), key)}

    readings = regress.compare("base", "head", [""], measure)
    assert len(readings["other"].pairs) == 1
    return readings[name].regressed, len(readings[name].pairs)


@pytest.mark.parametrize(
    ("unit", "pairs", "expected"),
    [
        ("seconds", [(1, 0.5)] * 2, (False, 2)),
        ("seconds", [(1, 1.05)] * 2, (False, 2)),
        ("seconds", [(1, 1.3)] * 7, (True, 7)),
        ("seconds", [(1, 1.12)] * 7, (False, 7)),
        ("seconds", [(1, 1.6), (1, 1.5), (1.1, 1.02)], (False, 3)),  # a noisy spell
        ("seconds", [(0.7, 1), (1, 1), (1, 1)], (False, 3)),  # a lucky base
        ("seconds", [(1.4, 1.3), *[(1, 1.3)] * 6], (True, 7)),  # an unlucky base
        ("tree nodes a query", [(100, 103)], (True, 1)),
        ("bytes", [(100, 103)], (False, 1)),
        ("bytes", [(0, 103)], (True, 1)),
        ("bytes", [(0, 0)], (False, 1)),
        ("seconds", [(1, None)], (True, 1)),
        ("seconds", [(None, None)], (True, 1)),
        ("seconds", [(None, 1)], (False, 1)),
    ],
)
def test_verdicts(unit, pairs, expected):
    assert verdict(unit, pairs) == expected


def test_a_base_that_cannot_run_is_no_pass():
    with pytest.raises(RuntimeError, match="no benchmark ran on the base"):
        regress.compare("base", "head", [""], lambda *_: {"one": ("seconds", None, 1)})


def test_results_are_read_as_asv_saves_them(tmp_path):
    from asv.results import Results
    from asv.runner import BenchmarkResult

    results = Results({"machine": "here"}, {}, "0123456789", 0, "3", "env", {})
    for name, params, values, samples in [
        ("timed", [["'a'", "'b'", "'c'"]], [True, None, math.nan], [[3, 2, 4], None, None]),
        ("tracked", [], [7], [None]),
        ("broken", [], [None], [None]),
    ]:
        result = BenchmarkResult(values, samples, [own and 1 for own in samples], 0, "", None)
        results.add_result({"name": name, "params": params, "version": "1"}, result, record_samples=True)
    results.save(tmp_path)
    assert regress.read(tmp_path, "0123456789") == {
        "timed('a')": 2,
        "timed('b')": None,
        "tracked": 7,
        "broken": None,
    }
