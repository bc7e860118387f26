"""The indexes' work on a CUDA device."""
