"""`BruteForce`: choosing screens, and taking chunks of queries through them."""
