import decimal

import numpy as np
import pytest

from fastknn.kernels.powers import ROUGH_FACTOR, raised, rough_power
from fastknn.runtime.jit import jit
from fastknn.runtime.memory import load, store


@jit
def _raise_all(values, p, out):
    for i in range(0, values.size, 8):
        store(out, i, raised(load(values, i, 8), p))


@jit
def _roughly_raise_all(values, p, out):
    for i in range(0, values.size, 8):
        store(out, i, rough_power(load(values, i, 8), p))


def powers(values, p):
    out = np.empty_like(values)
    (_raise_all if values.dtype == np.float64 else _roughly_raise_all)(values, float(p), out)
    return out


@pytest.mark.parametrize("p", [1e-9, 0.1, 0.5, 0.7, 1.01, 1.5, np.pi, 7.5, 8, 9, 12.3, 400, 1e6])
def test_powers_are_within_p_plus_two_ulp(p):
    span = min(1020, 1020 / p)
    values = 2 ** (np.random.default_rng(0).uniform(-1, 1, 400) * np.repeat([span, min(span, 1)], 200))
    with decimal.localcontext(prec=40):
        exact = np.array([float(decimal.Decimal(x) ** decimal.Decimal(p)) for x in values])
    assert (abs(powers(values, p) - exact) <= (p + 2) * np.spacing(exact)).all()


@pytest.mark.parametrize("p", [0.3, 2.2, 3, 1e19])
def test_the_ends_of_the_range(p):
    values = np.array([0, 5e-324, 1e-310, 1e-141, 1, 1e139, 1.7e308, np.inf])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(powers(values, p), values**p, rtol=2e-15, atol=5e-324)


def test_small_whole_powers_of_whole_numbers_are_exact():
    values = np.arange(96.0)
    for p in range(1, 9):
        assert powers(values, p).tolist() == [x**p for x in range(96)]


@pytest.mark.parametrize("p", [0.4, 0.7, 0.999, 1.0001, 1.001, 1.003, 1.01, 1.03, 1.1, 1.5, 3, 7.7, 12])
def test_rough_norms_are_within_the_stated_factor(p):
    """Over any sum, the worst error of the terms and the worst error of the root may coincide."""

    def extremes(span, p):
        values = (2 ** np.linspace(-span, span, 2**19)).astype(np.float32)
        ratios = powers(values, p) / values.astype(np.float64) ** p
        return np.array([1 / ratios.min(), ratios.max()])

    terms = extremes(min(125, 125 / p), p)
    assert ((terms if p < 1 else terms ** (1 / p) * extremes(125, 1 / p)) <= ROUGH_FACTOR).all()


@pytest.mark.parametrize("p", [0.4, 1.5, 12])
def test_rough_powers_of_almost_nothing_stay_negligible(p):
    found = powers(np.float32([0, 1e-45, 1e-42, 1e-40, 1e-39, 5e-39, 1e-38, 2**-126]), p)
    assert ((found >= 0) & (found <= 2 * 2.0 ** (-126 * min(p, 1)))).all()
