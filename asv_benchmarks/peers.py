"""Other libraries' exhaustive k-NN searches. Each is given float32, and returns indices."""

import functools
import importlib

import numpy as np

import fastknn as fk

from .registry import Peer

AVX2 = {  # holds fastknn and its peers to that instruction set, in a new process
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def as_float32(values):
    return np.ascontiguousarray(values, np.float32)


def _neighbors(package, rows, queries, k, **options):
    model = importlib.import_module(f"{package}.neighbors").NearestNeighbors
    return model(n_neighbors=k, algorithm="brute", n_jobs=-1, **options).fit(rows).kneighbors(queries)[1]


def _faiss(rows, queries, k, metric):
    import faiss

    if metric == "cosine":
        rows = rows.copy()
        faiss.normalize_L2(rows)  # a query's length does not change its order
    names = {"euclidean": "L2", "cosine": "INNER_PRODUCT", "manhattan": "L1", "chebyshev": "Linf"}
    return faiss.knn(queries, rows, k, getattr(faiss, f"METRIC_{names[metric]}"))[1]


_SEARCHES = {
    "oneDAL": functools.partial(_neighbors, "sklearnex"),
    "faiss": _faiss,
    "scikit-learn": functools.partial(_neighbors, "sklearn"),
}


def searches(shares, **options):
    """The peers named in `shares`, each to be timed on that share of the queries."""
    return {
        name: Peer(functools.partial(_SEARCHES[name], **options), as_float32, share)
        for name, share in shares.items()
    }


def share_nearest(rows, queries, ours, theirs, **options):
    """The share of queries given true neighbours, in any order and however the ties fall."""
    found = [
        np.sort(fk.pairwise_distances(query[None], rows[indices], **options)[0])
        for query, indices in zip(queries, theirs, strict=False)
    ]
    return np.isclose(found, ours[0][: len(found)], rtol=1e-12, atol=1e-15).all(axis=1).mean()
