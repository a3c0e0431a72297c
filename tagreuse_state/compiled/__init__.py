"""What kernels are built from: compilation, SIMD lanes and the one container."""
