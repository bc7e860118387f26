"""CUDA kernels. They only filter: the CPU's referee measures whatever they let through."""
