"""Installing on a cart. The installer runs before any package is there, on the standard library alone."""
