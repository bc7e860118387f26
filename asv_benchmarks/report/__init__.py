"""Measure the cases, and regenerate the tables and chart of the performance pages.

    python -m asv_benchmarks.report [FILTER ...]

A filter is a regular expression for the names of cases, or "budgets". The choice of index takes minutes, and
is measured only if a filter matches "choice of index". Every other figure stays as it is in performance.json.
"""
