"""The Markdown that stands between `<!-- report: NAME -->` and `<!-- end -->` on the performance pages."""

import collections
import re
import statistics

from .. import budgets, choosing, compare, cores, peak, sweep
from ..compare import Outcome, digits

# A group belongs to the first family that it matches.
FAMILIES = {
    "trees": "kd|ball",
    "estimators": "estimators|150 rows|predict|choosing k|text|million classes",
    "series": "DTW",
    "starting": "new process",
    "embeddings": "(AVX2, )?embeddings",
    "vectors": "",
}
_BLOCK = re.compile(r"(<!-- report: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def family(group):
    return next(name for name, pattern in FAMILIES.items() if re.match(pattern, group))


def budget_name(measure):
    return f"budgets: {measure.__name__}"


def choice_name(metric):
    return f"choice of index: {metric}"


def outcomes(cases, figures):
    found = [(case, figures.get(case.name)) for case in cases]
    return [Outcome(case, figure["seconds"], figure["peers"]) for case, figure in found if figure]


def by_group(measured):
    """The outcomes that have a ratio."""
    groups = collections.defaultdict(list)
    for outcome in measured:
        if outcome.peers:
            groups[outcome.case.group].append(outcome)
    return groups


def _table(head, rows, otherwise="Not measured."):
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (head, ["---"] * len(head), *rows)]
    return "\n".join(lines) if rows else otherwise


def _summary_row(group, own):
    ratios, against, right = sorted(outcome.ratio for outcome in own), collections.defaultdict(list), {}
    for outcome in own:
        for peer, (seconds, share) in outcome.peers.items():
            against[peer].append(seconds / outcome.seconds)
            right[peer] = min(share, right.get(peer, 1))
    peers = [
        f"{peer} {digits(statistics.geometric_mean(each))}{compare.if_wrong(right[peer])}"
        for peer, each in against.items()
    ]
    targets = " or ".join(dict.fromkeys(f"{outcome.case.target:g}" for outcome in own if outcome.case.target))
    missed = sum(outcome.missed for outcome in own)
    return (
        group,
        len(own),
        f"**{digits(statistics.geometric_mean(ratios))}**",
        f"{digits(ratios[0])} to {digits(ratios[-1])}" if len(own) > 1 else "",
        targets + f", missed in {missed}" * bool(missed),
        ", ".join(peers),
    )


def _summary(measured):
    head = "Group", "Cases", "Ratio", "Range", "Target", "Against each peer (answers right, if not all)"
    return _table(head, [_summary_row(*item) for item in by_group(measured).items()])


def _cases(measured, otherwise="Not measured."):
    return _table(Outcome.HEAD, [outcome.cells() for outcome in measured], otherwise)


def _budgets(figures):
    rows = []
    for measure, (what, limit) in budgets.LIMITS.items():
        if figure := figures.get(budget_name(measure)):
            value, unit = (
                figure["value"],
                {"seconds": " s", "megabytes": " MB"}.get(budgets.unit(measure), ""),
            )
            verdict = f"{limit:g}{unit}{', missed' * (value > limit)}" if limit else ""
            rows.append((what, f"{digits(value)}{unit}", verdict))
    return _table(("Cost", "Measured", "Limit"), rows)


def _choices(figures):
    found = {metric: figures.get(choice_name(metric)) for metric in choosing.SHAPES}
    rows = [
        (metric, own["cells"], own["missed"], f"{own['worst']:.2f}", f"{own['median']:.2f}")
        for metric, own in found.items()
        if own
    ]
    return _table(("Metric", "Cells", "Missed", "Worst ratio", "Median ratio"), rows)


def _sweep(figures):
    """Its summary, and its cells that are not above 2."""
    parts = {part: figure for part in sweep.PARTS if (figure := figures.get(f"sweep: {part}"))}
    rows = []
    for part, own in parts.items():
        ratios = [cell[3] for cell in own["weak"]]
        above = own["cells"] - len(ratios)
        worst = digits(min(ratios)) if ratios else "above 2"
        losses = sum(ratio < 1 for ratio in ratios)
        rows.append(
            (
                part,
                own["cells"],
                f"{above} ({above / own['cells']:.0%})",
                losses,
                worst,
                digits(own["median"]),
            )
        )
    weak = [
        (name, compare.milliseconds(seconds), f"{ratio:.2f}", peer)
        for name, seconds, peer, ratio in sorted(
            (cell for own in parts.values() for cell in own["weak"]), key=lambda cell: cell[3]
        )
    ]
    return {
        "sweep": _table(("Part", "Cells", "Above 2", "Below 1", "Worst", "Median"), rows),
        "weak cells": _table(("Cell", "fastknn, ms", "Ratio", "Fastest peer"), weak),
    }


def _peaks(figures):
    found = [(kernel, figures.get(f"peak: {kernel.name}")) for kernel in peak.KERNELS]
    return _table(peak.HEAD, [peak.cells(kernel, *figure["rates"]) for kernel, figure in found if figure])


def _cores(figures):
    found = [(name, figures.get(f"cores: {name}")) for name in cores.JOBS]
    head = "Job", *(f"{count} cores" for count in cores.COUNTS)
    return _table(head, [(name, *map(digits, figure["gains"])) for name, figure in found if figure])


def _settings(figures):
    rows = []
    for where, own in figures.by_setting.items():
        groups = list(dict.fromkeys(name.split(": ")[0] for name in own))
        rows.append((where, groups))
    rows.sort(key=lambda row: -len(row[1]))
    most = "The others" if len(rows) > 1 else "All"
    rows = [("; ".join(groups) if place else most, where) for place, (where, groups) in enumerate(rows)]
    return _table(("Figures", "Hardware and versions"), rows[::-1])


def blocks(measured, figures):
    losses = [outcome for outcome in measured if outcome.contested and outcome.ratio < 1]
    texts = {
        "losses": _cases(losses, "No case on this page is a loss."),
        "budgets": _budgets(figures),
        "choice of index": _choices(figures),
        "settings": _settings(figures),
        "cores": _cores(figures),
        "peaks": _peaks(figures),
        **_sweep(figures),
    }
    for name in FAMILIES:
        own = [outcome for outcome in measured if family(outcome.case.group) == name]
        texts |= {name: _summary(own), f"every case of {name}": _cases(own)}
    return texts


def filled(page, texts):
    return _BLOCK.sub(lambda block: f"{block[1]}\n{texts[block[2]]}\n\n{block[3]}", page)
