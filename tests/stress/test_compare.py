"""A few small rounds keep the long comparison in working order."""

from unittest import mock

import pytest

import fastknn as fk
from tests.indexes.support import float64_leaves
from tests.stress import compare


@pytest.mark.parametrize("kind", compare.KINDS)
def test_small_rounds(kind):
    with float64_leaves():
        for seed in range(2):
            compare.play(kind, seed, 0.01)


def test_a_wrong_answer_is_noticed():
    query = fk.BruteForce.query

    def off_by_one(*arguments, **keywords):
        distances, indices = query(*arguments, **keywords)
        return distances, indices + 1

    with mock.patch.object(fk.BruteForce, "query", off_by_one), pytest.raises(AssertionError):
        compare.play("scans", 0, 0.01)
