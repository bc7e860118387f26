"""Indexes for sparse rows, precomputed distances and metrics that are only a function."""
