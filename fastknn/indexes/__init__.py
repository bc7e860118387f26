"""Indexes: they check input, lay data out and split the work among threads."""
