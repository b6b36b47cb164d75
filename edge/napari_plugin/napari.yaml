name: luswin-edge
display_name: LUSwin
contributions:
  commands:
    - id: luswin-edge.reader
      title: Open a scan or a recording
      python_name: edge.napari_plugin.reader:find_reader
    - id: luswin-edge.denoise
      title: Denoise a layer
      python_name: edge.napari_plugin.widget:DenoiseWidget
  readers:
    - command: luswin-edge.reader
      filename_patterns: ["*.h5", "*.hdf5"]
      accepts_directories: true
  widgets:
    - command: luswin-edge.denoise
      display_name: Denoise
