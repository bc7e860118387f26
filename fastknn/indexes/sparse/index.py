"""The index for sparse rows."""

from numpy.typing import ArrayLike

from ... import metrics
from ...inputs import frames
from ...inputs.sparse import Matrix, finite_csr
from ...metrics.functions import Precomputed
from ...runtime import subnormals
from ..base import ExtensibleIndex
from .snapshot import Inverted, without_zeros


class SparseIndex(ExtensibleIndex):
    """Exact search among sparse rows, such as TF-IDF text, through an inverted index.

    Rows are never made dense, and the distances have the bits that `BruteForce` gives for dense rows.

    Parameters
    ----------
    data : sparse matrix, shape (rows, columns)
        In any format. It is copied.
    metric : {"euclidean", "sqeuclidean", "manhattan", "cosine"}
    p, n_jobs
        As for `BruteForce`.

    Examples
    --------
    >>> import fastknn as fk, scipy.sparse
    >>> rows = scipy.sparse.csr_array([[1, 0, 0], [0, 3, 4]])
    >>> fk.SparseIndex(rows, "cosine").query([[0, 6, 8]], k=2)
    (array([[0., 1.]]), array([[1, 0]]))
    """

    __module__ = "fastknn"

    snapshot: Inverted

    @subnormals.kept
    def __init__(
        self,
        data: Matrix | ArrayLike,
        metric: str = "euclidean",
        *,
        p: float | None = None,
        w: None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_jobs)
        resolved = metrics.vector_metric(metric, 1, {"p": p})
        if not resolved.takes_sparse or w is not None:
            names = [
                name
                for name in metrics.VALID_METRICS_SPARSE["brute"]
                if metrics.KINDS[name] is not Precomputed
            ]
            raise ValueError(
                f"sparse rows take the metrics {', '.join(names)}, without w; not {resolved.name!r}"
            )
        matrix, self.columns = without_zeros(finite_csr(data, "data")), frames.column_names(data, "data")
        if (width := matrix.shape[1]) >= 2**31:
            raise ValueError(f"data has {width:,} columns, but sparse rows must have fewer than 2**31")
        self.snapshot = Inverted(resolved, width).with_matrix(matrix, n_jobs)

    @property
    def data(self) -> Matrix:
        """A copy of the stored rows, as a CSR array."""
        return self.snapshot.matrix()

    def __repr__(self) -> str:
        return f"<SparseIndex: {len(self)} rows, {self.snapshot.width} columns, {self.snapshot.metric.name}>"
