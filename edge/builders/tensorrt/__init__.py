"""TensorRT plans, and the graph rewrites that only they need."""
