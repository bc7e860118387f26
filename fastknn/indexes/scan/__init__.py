"""`BruteForce`: planning a scan, and running its stages."""
