import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastknn as fk
from fastknn import plot

X, KINDS = fk.datasets.cylinder_bell_funnel(60, 32)
NEAREST = np.array([[2, 0], [1, 3]])
MARKUP = ["$5 or $6", r"$\oops{$", "_hidden"]


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")
    yield
    plt.close("all")


def test_an_alignment_links_the_samples_that_the_path_matches():
    ax = plt.subplot()
    a, b = np.array([[5, 5, 5, np.nan], [1, 2, 3, np.nan]]), np.array([[5, 5, 5, 5], [1, 2, 2, 3]])
    assert plot.alignment(a, b, channel=1, ax=ax) is ax
    upper, lower = (line.get_ydata() for line in ax.lines)
    assert np.diff(upper).tolist() == [1, 1] and np.diff(lower).tolist() == [1, 0, 1]
    assert upper.min() > lower.max()
    links = [[[i, upper[i]], [j, lower[j]]] for i, j in [(0, 0), (1, 1), (1, 2), (2, 3)]]
    assert_array_equal(ax.collections[0].get_segments(), links)


@pytest.mark.parametrize(("n", "m", "band"), [(6, 6, 0), (6, 6, 2), (4, 8, 1), (8, 4, 1)])
def test_the_band_drawn_holds_the_cells_that_a_path_can_take(n, m, band):
    """Two spikes can be matched, for a distance of 0, just where the band allows."""
    _, below, above = plot.warping_path(np.zeros(n), np.zeros(m), band=band).lines
    for i in range(1, n - 1):
        low, high = (np.interp(i, *edge.get_data()) for edge in (below, above))
        for j in range(1, m - 1):
            assert (low < j < high) == (fk.dtw(np.eye(n)[i], np.eye(m)[j], band=band) == 0)


def test_the_gaps_under_a_path_join_the_channels():
    ax = plot.warping_path([[0, 3], [0, 4]], [[0, 0, 3], [0, 0, 0]])
    assert ax.images[0].get_array().tolist() == [[0, 5], [0, 5], [3, 4]]
    assert len(ax.lines) == 1  # free warping has no band


def test_long_series_need_no_table_of_their_own_size():
    walk = np.random.default_rng(0).normal(size=50_000).cumsum()
    assert plot.warping_path(walk, walk[9:], band=20).images[0].get_array().shape == (400, 400)
    assert len(plot.alignment(walk, walk[9:], band=20).collections[0].get_segments()) == 80


def test_scores_against_k_have_a_line_for_each_weighting():
    model = fk.KNeighborsClassifierCV([9, 1, 4], weights=["uniform", "distance"], cv=3)
    uniform, distance, best = plot.scores(make_pipeline(StandardScaler(), model).fit(X, KINDS)).lines
    means = model.cv_results_["mean_test_score"]
    assert_array_equal(uniform.get_data(), [[1, 4, 9], means[[2, 4, 0]]])
    assert_array_equal(distance.get_data(), [[1, 4, 9], means[[3, 5, 1]]])
    assert best.get_xydata().tolist() == [[model.n_neighbors_, model.best_score_]]


def test_scores_against_the_window():
    model = fk.DTWClassifier(window="learn").fit(X[:15], KINDS[:15])
    curve, best = plot.scores(model).lines
    assert_array_equal(curve.get_data(), [np.arange(101), model.window_scores_])
    assert_allclose(best.get_xydata(), [[100 * model.window_, model.window_scores_.max()]])


@pytest.mark.parametrize("form", [list, coo_array, lambda rows: pd.DataFrame(rows, index=[7, 5, 3, 1])])
def test_neighbours_are_drawn_by_position_on_one_scale(form):
    labels = pd.Series(list("abab"), index=[3, 2, 1, 0])
    grid = plot.neighbors(form(X[:4]), X[4:6], NEAREST, only=[1], labels=labels)
    assert [ax.get_title() for ax in grid[0]] == ["query 1", "#1\nb", "#3\nb"]
    assert_array_equal([ax.lines[-1].get_ydata() for ax in grid[0]], X[[5, 1, 3]])
    assert len({(ax.get_xlim(), ax.get_ylim()) for ax in grid[0]}) == 1


def test_series_may_have_channels_and_unequal_lengths():
    data = [X[:3, :length] for length in (32, 20, 9, 5)]
    axes = plt.subplots(2, 3)[1]
    grid = plot.neighbors(data, data[:2], NEAREST, normalize=True, axes=axes)
    drawn = np.array([line.get_ydata() for line in grid[1, 2].lines])
    assert (grid == axes).all()
    assert_allclose(drawn, (data[3] - data[3].mean(1, keepdims=True)) / data[3].std(1, keepdims=True))


def test_many_neighbours_take_several_lines():
    grid = plot.neighbors(X, X[:1], [range(10)])
    places = [ax.get_subplotspec() for ax in grid[0, [0, 8, 9]]]
    assert [(place.rowspan.start, place.colspan.start) for place in places] == [(0, 0), (0, 8), (1, 1)]


def test_mistakes_through_a_pipeline_show_the_raw_images():
    images, digits = load_digits(return_X_y=True)
    train, test = (images[:300], digits[:300]), (images[300:600], digits[300:600])
    model = make_pipeline(StandardScaler(), fk.KNeighborsClassifier(3)).fit(*train)
    wrong = np.flatnonzero(model.predict(test[0]) != test[1])[:2]
    nearest = model[-1].kneighbors(model[0].transform(test[0][wrong]))[1]
    grid = plot.mistakes(model, *train, *test, most=2, image_shape=(8, 8))
    for line, q, own in zip(grid, wrong, nearest, strict=True):
        assert_allclose([16 * ax.images[0].get_array().ravel() for ax in line], images[[300 + q, *own]])
        assert [ax.title.get_color() == "C3" for ax in line] == [True, *(digits[own] != test[1][q])]


@pytest.mark.parametrize(("truth", "drawn"), [("ab", [False] * 4), ("bb", [True, True, False, False])])
def test_axes_that_no_mistake_needs_are_hidden(truth, drawn):
    model, axes = fk.KNeighborsClassifier(1).fit(X[:2], ["a", "b"]), plt.subplots(2, 2)[1]
    grid = plot.mistakes(model, X[:2], ["a", "b"], X[:2], list(truth), most=2, axes=axes)
    assert [ax.axison for ax in axes.flat] == drawn
    assert [text.get_text() for text in grid[0, 0].texts] == ["No mistakes"] * (not any(drawn))


def test_the_users_text_is_not_markup():
    def weights(distances):
        return 1 / (1 + distances)

    weights.__name__ = MARKUP[1]
    drawn = [
        (plot.alignment(X[0], X[1], names=MARKUP[:2]), MARKUP[:2]),
        (plot.warping_path(X[0], X[1], names=MARKUP[:2]), MARKUP[:2]),
        (plot.scores(fk.KNeighborsClassifierCV([1, 3], weights=weights).fit(X, KINDS)), MARKUP[1:2]),
        (plot.neighbors(X[:3], X[:1], [[0, 1, 2]], labels=MARKUP, truth=MARKUP[1:2])[0, 0], MARKUP),
    ]
    for ax, texts in drawn:
        with plt.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(svg := io.StringIO(), format="svg")
        assert all(f"{text}</text>" in svg.getvalue() for text in texts)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.alignment(X[0], X[1], channel=1), "channel must be below"),
        (lambda: plot.alignment(X[0], X[1], window=5), "use band"),
        (lambda: plot.warping_path(X[0], X[1], ax=[None]), "one Matplotlib Axes"),
        (lambda: plot.scores(fk.DTWClassifier().fit(X, KINDS)), "no scores"),
        (lambda: plot.scores(fk.KNeighborsClassifierCV()), "no scores"),
        (lambda: plot.neighbors(X, X, NEAREST), "indices has 2 rows, but there are 60"),
        (lambda: plot.neighbors(X, X[:2], NEAREST - 1), "from 0 to 59"),
        (lambda: plot.neighbors(X, X[:2], NEAREST / 1), "must hold integers"),
        (lambda: plot.neighbors(X, X[:2], NEAREST, only=[]), "not empty"),
        (lambda: plot.neighbors(X, X[:2], NEAREST, labels=KINDS[:2]), r"labels must have shape \(60,\)"),
        (lambda: plot.neighbors(X, X[:2], NEAREST, image_shape=(5, 5)), "hold the 32 values"),
        (lambda: plot.neighbors(X, X[:2], NEAREST, axes=[None] * 6), "2 by 3"),
        (lambda: plot.neighbors(X, X, np.zeros((60, 3), int)), "240 panels"),
        (lambda: plot.mistakes(fk.DTWClassifier(), X, KINDS, X, KINDS), "fitted k-NN classifier"),
        (lambda: plot.mistakes(fk.DTWClassifier().fit(X, KINDS), X[1:], KINDS, X, KINDS), "fitted on 60"),
    ],
)
def test_bad_input_is_refused_before_anything_is_drawn(draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        draw()
    assert not plt.get_fignums()
