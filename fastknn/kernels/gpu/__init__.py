"""CUDA kernels. They only filter: the CPU refines whatever they let through."""
