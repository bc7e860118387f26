"""Search on a CUDA device, from arrays on the host to answers on the host, building included."""

from functools import partial

import numpy as np

import fastknn as fk
from fastknn.datasets import cylinder_bell_funnel
from fastknn.runtime import gpu

from .. import data, peers
from ..registry import Case, Peer, Unavailable


def with_device(load, *arguments):
    try:
        gpu.arrays()
    except RuntimeError as error:
        raise Unavailable(str(error)) from None
    return load(*arguments)


def series(kind, count):
    count = data.scaled(count)
    if kind == "walks":
        both = np.random.default_rng(0).standard_normal((2 * count, 512)).cumsum(axis=1)
    else:
        both = cylinder_bell_funnel(2 * count, 512)[0]
    both = (both - both.mean(axis=1, keepdims=True)) / both.std(axis=1, keepdims=True)
    return both[:count], both[count:]


def pytorch(rows, queries, k, metric):
    import torch

    rows, queries = torch.from_numpy(rows).cuda(), torch.from_numpy(queries).cuda()
    chunks = queries.split(2**30 // len(rows))
    found = [
        torch.cdist(chunk, rows, {"euclidean": 2, "manhattan": 1}[metric]).topk(k, largest=False)[1]
        for chunk in chunks
    ]
    return torch.cat(found).cpu().numpy()


def vectors(label, width, rows, k, metric="euclidean", target=2, share=1):
    load = partial(with_device, data.gaussian, width, rows, 10_000)
    run = partial(fk.search, k=k, metric=metric, device="cuda")
    rivals = {"PyTorch": Peer(partial(pytorch, k=k, metric=metric), share=share)}
    return Case("cuda", label, load, run, rivals, target, partial(peers.share_nearest, metric=metric))


def against_cpu(label, load, function, target):
    run = partial(function, window=0.1)
    return Case(
        "cuda dtw",
        label,
        partial(with_device, *load),
        partial(run, device="cuda"),
        {"fastknn on the CPU": Peer(run)},
        target,
    )


def nearest_series(rows, queries, **options):
    return fk.search(rows, queries, metric="dtw", **options)[1]


CASES = [
    vectors("1,000,000 rows of 128", 128, 1_000_000, 10),
    vectors("60,000 rows of 784", 784, 60_000, 5, target=None),
    vectors("1,000,000 rows of 128, Manhattan", 128, 1_000_000, 10, "manhattan", share=0.02),
    against_cpu("1-NN, random walks", (series, "walks", 10_000), nearest_series, 10),
    against_cpu("1-NN, cylinder-bell-funnel", (series, "cbf", 10_000), nearest_series, 10),
    against_cpu("table of 2,000 by 2,000", (series, "walks", 2000), fk.dtw_matrix, None),
]
