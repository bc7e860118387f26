"""What the families of indexes share: snapshots, plans, result sets and costs."""
