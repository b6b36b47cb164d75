"""The napari plugin. Only `widget` needs napari itself."""
