"""Building one tree: the order of its rows, its leaves and its nodes, each in tasks for several threads."""

import itertools
from typing import NamedTuple

import numpy as np

from ...kernels.trees import FAN, FAN_BITS, LEAF
from ...kernels.trees import build as kernels
from ...kernels.trees.nodes import Balls, Boxes, describe
from ...kernels.trees.walk import Tree
from ...runtime import threads
from ...runtime.buffers import aligned, frozen
from .geometry import Geometry

TASK_LEAVES = 2**12  # a subtree of this size is built by one kernel call


class Layout(NamedTuple):
    """The order of a tree's rows, and the halvings that made it. It does not depend on the CPU."""

    order: np.ndarray
    axes: np.ndarray
    cuts: np.ndarray


def _lay_out(points: np.ndarray, scales: np.ndarray, thread_count: int) -> Layout:
    leaves = -(-len(points) // LEAF)
    span = 1 << (leaves - 1).bit_length()
    layout = Layout(np.arange(len(points), dtype=np.int32), np.zeros(span, np.int32), np.full(span, np.inf))

    def halve(task: tuple[int, int, int]) -> None:
        size = min(task[1] * LEAF, len(points) - task[0] * LEAF) + kernels.LANES
        kernels.divide(points, scales, *layout, *task, np.empty((2, size)), np.empty(size, np.int32))

    while span > 1:
        whole = span <= TASK_LEAVES and (thread_count == 1 or leaves >= 3 * thread_count * span or span == 2)
        threads.each(
            halve, [(first, span, 2 if whole else span) for first in range(0, leaves, span)], thread_count
        )
        span = 1 if whole else span // 2
    return layout


def _bound(
    geometry: Geometry, leaves: np.ndarray, copies_before: np.ndarray, thread_count: int
) -> tuple[Boxes | Balls, np.ndarray]:
    """The nodes above some leaves, and the first node of each level."""
    width, sizes = leaves.shape[1], [-(-len(leaves) // FAN)]
    while sizes[-1] > 1:
        sizes.append(-(-sizes[-1] // FAN))
    levels = np.array([0, *itertools.accumulate(sizes[:-1])])
    planes = aligned((sum(sizes), 1 + 2 * width if geometry.boxes else 2 + width, FAN), float)
    for end in itertools.accumulate(sizes):
        planes[end - 1] = 0  # the last node of a level may lack children
    metric = geometry.metric
    nodes = (
        Boxes(planes, metric.zero_only_for_copies) if geometry.boxes else Balls(planes, not metric.has_means)
    )

    def bound(task: tuple[int, int, int]) -> None:
        describe(nodes, geometry.space, leaves, copies_before, levels, *task, np.empty(width))

    tasks = [
        (level, part.start, part.stop)
        for level, size in enumerate(sizes)
        for part in threads.spans(size * FAN, (2**17 // width) >> FAN_BITS * level, thread_count)
    ]
    threads.each(bound, tasks, thread_count)
    return nodes, levels


def build(
    geometry: Geometry, rows: np.ndarray, offset: int, n_jobs: int | None, layout: Layout | None
) -> tuple[Tree, Boxes | Balls]:
    """A tree's arrays and its nodes."""
    points = geometry.points(rows, query=False)
    count, width = -(-len(rows) // LEAF), points.shape[1]
    thread_count = threads.count(n_jobs, len(rows) * (100 + 4 * width))
    order, axes, cuts = layout or _lay_out(points, geometry.scales, thread_count)
    leaves, copies_before = aligned((count, width, LEAF), points.dtype), np.empty(count)
    parts = threads.spans(count, 2**17 // width, thread_count)
    threads.each(
        lambda part: kernels.fill_leaves(points, order, leaves, part.start, part.stop), parts, thread_count
    )
    kernels.count_copies(rows, order, copies_before)
    nodes, levels = _bound(geometry, leaves, copies_before, thread_count)
    kept = rows if geometry.metric.transforms else frozen(np.empty((0, width), rows.dtype))
    return Tree(leaves, order, levels, axes, cuts, kept, offset), nodes
