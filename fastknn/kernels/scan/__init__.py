"""Scanning every row: directly, or through the codes of a screen."""
