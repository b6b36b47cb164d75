"""PNG, JPEG, BMP and PGM pictures."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import Pages
from firmware_bridge.readers.colour import grey
from firmware_bridge.readers.marks import MARK, read_mark
from firmware_bridge.readers.stored import Stored


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    image = resources.enter_context(Image.open(path))
    if getattr(image, "n_frames", 1) > 1:
        raise UserError(f"{path} is an animation. Save its frames as a TIFF stack or as separate pictures.")
    deep_grey = image.mode.startswith("I")
    deep_colour = image.format == "PNG" and not deep_grey and ";16" in str(image.tile[0][3])
    dtype = np.dtype(np.uint16 if deep_grey or deep_colour else np.float32 if image.mode == "F" else np.uint8)

    def page(_: int) -> np.ndarray:
        if deep_colour:  # of which Pillow would keep only 8 bits
            import cv2

            samples = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))
            samples[..., :3] = samples[..., 2::-1].copy()  # OpenCV has blue first
            return grey(samples, path)
        if deep_grey or image.mode in ("L", "F"):
            return np.array(image).astype(dtype, copy=False)
        return grey(np.array(image.convert("RGBA")), path)

    return Stored(Pages((image.height, image.width), dtype, page), marked=read_mark(image.info.get(MARK, "")))
