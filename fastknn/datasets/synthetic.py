"""Generated series whose classes are known."""

from numbers import Integral

import numpy as np

from ..runtime import capacity


def cylinder_bell_funnel(count: int, length: int = 128, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Generate noisy cylinders, bells and funnels (Saito, 1994).

    A series is standard normal noise at times 1 to 128, plus an event of height 6 + N(0, 1) from time
    ``a`` to time ``b``. A cylinder holds that height, a bell rises to it and a funnel falls from it.
    ``a`` is a uniform integer from 16 to 32, and ``b - a`` one from 32 to 96.

    Parameters
    ----------
    count : int
        The number of series. The three classes take turns.
    length : int, default 128
        The number of samples, spread evenly over the same span of time.
    seed : int, default 0
        The seed of the random numbers.

    Returns
    -------
    X : ndarray of shape (count, length)
        The series, not normalised.
    y : ndarray of shape (count,)
        ``"cylinder"``, ``"bell"`` or ``"funnel"``.

    Examples
    --------
    >>> X, y = cylinder_bell_funnel(4)
    >>> X.shape, y.tolist()
    ((4, 128), ['cylinder', 'bell', 'funnel', 'cylinder'])
    """
    for name, value, least in (("count", count, 1), ("length", length, 1), ("seed", seed, 0)):
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        if value < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
    capacity.require(18 * int(count) * int(length), "this count and length of series", "ask for fewer")

    rng = np.random.default_rng(seed)
    starts = rng.integers(16, 32, (count, 1), endpoint=True)
    durations = rng.integers(32, 96, (count, 1), endpoint=True)
    heights = rng.normal(6, 1, (count, 1))
    times = np.arange(1, length + 1) * 128 / length

    X = (times - starts) / durations  # A bell: from 0 to 1 while the event lasts.
    quiet = (X < 0) | (X > 1)
    X[0::3] = 1
    X[2::3] = 1 - X[2::3]
    X[quiet] = 0
    X *= heights
    X += rng.standard_normal(X.shape)
    return X, np.array(["cylinder", "bell", "funnel"])[np.arange(count) % 3]
