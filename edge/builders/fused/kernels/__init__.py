"""The fused engine's Triton kernels."""
