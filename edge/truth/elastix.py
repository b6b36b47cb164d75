"""The LUSwin paper's registration: affine, then B-spline, by Elastix."""

import tempfile
import threading

import numpy as np

from firmware_bridge.console import import_extra

GRID_PX = 64  # Elastix's own default of 8 follows speckle
_ONE_AT_A_TIME = threading.Lock()  # it has global state, and threads of its own


def elastix_field(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray | None:
    """The field as `warps` defines it, or None where Elastix gives up."""
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        itk = import_extra("itk", "elastix")
        stages = itk.ParameterObject.New()
        stages.AddParameterMap(stages.GetDefaultParameterMap("affine", 3))
        stages.AddParameterMap(stages.GetDefaultParameterMap("bspline", 3, GRID_PX))
        images = [itk.image_from_array(np.ascontiguousarray(frame)) for frame in (fixed, moving)]
        try:
            _, found = itk.elastix_registration_method(*images, parameter_object=stages, log_to_console=False)
        except RuntimeError:
            return None
        field = itk.transformix_deformation_field(images[1], found, output_directory=scratch)
        return np.ascontiguousarray(np.moveaxis(itk.array_from_image(field), -1, 0)[::-1])
