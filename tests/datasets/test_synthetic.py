import numpy as np
import pytest

from fastknn.datasets import cylinder_bell_funnel, load_series


def test_the_seed_decides_the_series():
    first, again, other = (cylinder_bell_funnel(5, seed=seed)[0] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


@pytest.mark.parametrize("length", [32, 128, 256])
def test_mean_shapes_follow_the_definition(length):
    X, y = cylinder_bell_funnel(9000, length)
    t = np.linspace(0, 128, length + 1)[1:]
    events = [(a, a + duration) for a in range(16, 33) for duration in range(32, 97)]
    shapes = {
        "cylinder": lambda a, b: 1,
        "bell": lambda a, b: (t - a) / (b - a),
        "funnel": lambda a, b: (b - t) / (b - a),
    }
    for name, shape in shapes.items():
        expected = np.mean([6 * ((a <= t) & (t <= b)) * shape(a, b) for a, b in events], axis=0)
        np.testing.assert_allclose(X[y == name].mean(axis=0), expected, atol=0.25)
    assert X[:, 0].std() == pytest.approx(1, abs=0.05)


def test_classes_resemble_those_of_the_ucr_archive(data_folder):
    archive, labels = load_series(data_folder / "ucr/CBF/CBF_TEST.tsv")
    X, y = cylinder_bell_funnel(3000)
    for label, name in enumerate(["cylinder", "bell", "funnel"], 1):
        assert np.corrcoef(X[y == name].mean(axis=0), archive[labels == label].mean(axis=0))[0, 1] > 0.9


def test_bad_sizes_are_refused():
    with pytest.raises(ValueError, match="count must be at least 1"):
        cylinder_bell_funnel(0)
    with pytest.raises(TypeError, match="length must be an integer"):
        cylinder_bell_funnel(3, 12.5)
