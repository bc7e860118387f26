import numpy as np

# Without ties, so that scikit-learn must give the same answers.
_rng = np.random.default_rng(0)
X, QUERIES = np.split(_rng.normal(size=(2200, 3)), [2000])
y = _rng.integers(0, 40, len(X))


def column(*values):
    return np.array(values, float)[:, None]
