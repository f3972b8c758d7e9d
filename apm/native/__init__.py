"""All use of numba: compilation decorators, SIMD vectors and the array types that kernels share."""
