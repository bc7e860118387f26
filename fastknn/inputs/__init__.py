"""Turning what users pass into what kernels may assume, or into a clear error."""
