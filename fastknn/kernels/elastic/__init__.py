"""Elastic distances between time series, and lower bounds on DTW."""
