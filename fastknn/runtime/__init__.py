"""What kernels run on: compilation and its cache, SIMD vectors, threads and progress."""
