"""`SparseIndex`."""
