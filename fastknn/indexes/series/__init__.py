"""Time series: checking them, warping pairs, the index, and the searches built on it."""
