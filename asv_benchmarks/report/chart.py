"""The chart of every case's ratio to its fastest peer."""

import statistics

from .tables import FAMILIES, by_group, family

_COLOURS = dict(
    zip(FAMILIES, ("#009e73", "#e69f00", "#cc79a7", "#777777", "#d55e00", "#0072b2"), strict=True)
)
_ORDER = "vectors", "embeddings", "trees", "estimators", "series", "starting"


def draw(measured, path):
    import matplotlib
    from matplotlib.figure import Figure

    groups = by_group([outcome for outcome in measured if outcome.contested])
    names = sorted(groups, key=lambda group: _ORDER.index(family(group)))
    figure = Figure((8, 1.1 + 0.21 * len(names)), layout="constrained")
    axes, ratios = figure.subplots(), [1]
    for place, group in enumerate(names):
        own, colour = [outcome.ratio for outcome in groups[group]], _COLOURS[family(group)]
        axes.plot(own, [place] * len(own), "o", color=colour, alpha=0.6, markersize=5, markeredgewidth=0)
        axes.plot(statistics.geometric_mean(own), place, "|", color="black", markersize=10)
        ratios += own
    left, right = min(ratios) / 1.6, max(ratios) * 1.4
    ticks = [step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5)]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(range(len(names)), names, fontsize=9, parse_math=False)
    axes.set(xlim=(left, right), ylim=(len(names) - 0.3, -0.7))
    axes.set_xlabel("The fastest peer's time over fastknn's. Shaded: fastknn is slower")
    axes.set_title("A dot for each case, and a bar at the geometric mean", fontsize=10)
    axes.axvspan(left, 1, color="#d55e00", alpha=0.12, linewidth=0)
    axes.minorticks_off()
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": "fastknn"}):  # the same figures give the same file
        figure.savefig(path, metadata={"Date": None, "Creator": None})
