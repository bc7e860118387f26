"""Sparse matrices as the indexes take them."""

from typing import Any

import numpy as np
from scipy import sparse

from . import arrays, checks

Matrix = Any  # one of SciPy's, which have no common type


class SparseRows:
    """A CSR array with a length, which SciPy's own refuses to give."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, chunk: slice) -> "SparseRows":
        whole = chunk.indices(len(self)) == (0, len(self), 1)
        return self if whole else SparseRows(self.matrix[chunk])


def locate(matrix: Matrix, place: int) -> str:
    """Where a CSR matrix's stored value is."""
    return f"row {np.searchsorted(matrix.indptr, place, 'right') - 1}, column {matrix.indices[place]}"


def finite_csr(values: Any, name: str, width: int | None = None) -> Matrix:
    """A copy as a CSR array of finite floats, whose columns are sorted and distinct. Stored zeros stay."""
    if not sparse.issparse(values):
        values = checks.vectors(values, name, width=width)
    if values.ndim != 2 or (width is None and 0 in values.shape):
        raise ValueError(f"{name} must have rows and columns, but has shape {values.shape}")
    if width is not None and values.shape[1] != width:
        raise ValueError(f"{name} has {values.shape[1]} columns, but the data has {width}")
    matrix = sparse.csr_array(values, copy=True)
    matrix.check_format()  # kernels trust the structure
    matrix.sum_duplicates()
    dtype = np.promote_types(checks.storage_type(arrays.real_array(matrix.data, name), name), np.float32)
    matrix.data = matrix.data.astype(dtype, copy=False)
    if not np.isfinite(matrix.data).all():
        place = int(np.isfinite(matrix.data).argmin())
        what = "NaN" if np.isnan(matrix.data[place]) else "infinity"
        raise ValueError(f"{name} contains {what} in {locate(matrix, place)}; drop or fill that value")
    return matrix
