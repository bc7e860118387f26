"""Scanning every row through a filter, and refining those that pass."""
