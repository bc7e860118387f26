"""`KDTree` and `BallTree`."""
