"""Fused engines: Triton kernels, compiled ahead of time."""
