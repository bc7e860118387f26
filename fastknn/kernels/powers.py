"""x ** p as vector code, for x >= 0: to float64 accuracy for exact distances, and roughly for a filter."""

import math

import numpy as np

from ..runtime.jit import inline, piece
from ..runtime.simd import cast, fma, like, maximum, minimum, power, sqrt, view, where
from ..runtime.vector import Lanes

# log2((1 + s) / (1 - s)) / s in powers of s * s, and 2 ** f in powers of f, highest first.
_LOG2 = tuple(2 / (math.log(2) * n) for n in range(21, 0, -2))
_EXP2 = tuple(math.log(2) ** n / math.factorial(n) for n in range(13, -1, -1))
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, and leaves that number in the low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))

# The logarithm in rough_power is within 1.2e-3 and its exponential within a factor of 1 + 2e-4. So a rough
# sum of p-th powers, and its rough p-th root where p > 1, is within this factor of the true one.
ROUGH_FACTOR = 1.002


@inline
def raised(x: Lanes, p: float) -> Lanes:
    """x ** p. Small whole and half powers are products, which keeps ties between whole numbers exact."""
    if p > 8 or 2 * p != np.int64(2 * p):
        return _series_power(x, p)
    result = like(x, 1.0) if p == np.int64(p) else sqrt(x)
    for _ in range(np.int64(p)):
        result = result * x
    return result


@piece
def _series_power(x: Lanes, p: float) -> Lanes:
    """2 ** (p * log2(x)), within about p + 2 ulp, which a p-th root turns into two or three."""
    tiny = x < 2.0**-1000
    word = view(where(tiny, x * 2.0**100, x), np.int64)
    whole = (word - _ROOT_HALF_BITS) >> 52
    mantissa = view(word - (whole << 52), np.float64)
    exponent = view(whole + _ROUNDER_BITS, np.float64) - _ROUNDER
    exponent = where(tiny, exponent - 100, exponent)
    s = (mantissa - 1) / (mantissa + 1)
    series = like(x, 0.0)
    for coefficient in _LOG2:
        series = series * (s * s) + coefficient

    leading = np.float64(np.float32(p))  # short enough for its product with the exponent to be exact
    major, minor = exponent * leading, exponent * (p - leading) + series * s * p
    rounded = minimum(maximum(major + minor, -2000.0), 2000.0) + _ROUNDER
    fraction = minimum(maximum((major - (rounded - _ROUNDER)) + minor, -1.0), 1.0)
    series = like(x, 0.0)
    for coefficient in _EXP2:
        series = series * fraction + coefficient
    shift = view(rounded, np.int64) - _ROUNDER_BITS  # applied in halves, each of which is a normal number
    half = shift >> 1
    result = series * view((half + 1023) << 52, np.float64) * view((shift - half + 1023) << 52, np.float64)
    return where(x == 0, x, where(x == np.inf, x, result))


@inline
def root(x: Lanes, p: float) -> Lanes:
    """x ** (1 / p) for normal x, within an ulp or two.

    Rounding 1 / p to q alone would cost log(result) ulp, and make the cube root of 1000 less than 10. So
    x ** q is multiplied by x ** (1 / p - q), which is 1 + (1 / p - q) * log(x) with a rough logarithm.
    """
    q = 1 / p
    p_head, q_head = np.float64(np.float32(p)), np.float64(np.float32(q))  # their products are exact
    lost = ((1 - p_head * q_head) - p_head * (q - q_head) - (p - p_head) * q) * q
    logarithm = (cast(view(x, np.int64), np.float64) * 2.0**-52 - 1022.96) * 0.693
    result = power(x, q)
    return where(result < np.inf, result + result * (logarithm * lost), result)


@inline
def rough_power(x: Lanes, p: float) -> Lanes:
    """x ** p in float32, or 2 ** -126 if that is more; it must be below 2 ** 127.

    A float's bits, read as an integer, are a piecewise linear logarithm. A cubic bends each piece.
    """
    word = view(x, np.int32)
    f = view((word & 0x7FFFFF) | 0x3F800000, np.float32) - 1
    logarithm = fma(fma(f, -0.1565, 0.4229) * f, 1 - f, fma(cast(word, np.float32), 2.0**-23, -127.0))
    word = cast(maximum(fma(logarithm, p * 2.0**23, 127 * 2.0**23), 2.0**23), np.int32)
    f = view((word & 0x7FFFFF) | 0x3F800000, np.float32) - 1
    return view(word & 0x7F800000, np.float32) * fma(fma(fma(f, 0.07805, 0.2261), f, 0.6958), f, 0.99993)
