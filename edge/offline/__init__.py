"""edge-denoise: files in, files out."""
