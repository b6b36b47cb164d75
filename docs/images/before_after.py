"""Remakes before_after.png from a real frame: python docs/images/before_after.py $OCT_DATA"""

import sys
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw

from edge import Denoiser
from firmware_bridge.frames import from_unit, to_unit

frame = from_unit(to_unit(tifffile.imread(Path(sys.argv[1], "clinical/volume_1_1.tif"))[1]), np.uint8)
with Denoiser() as denoise:
    picture = Image.fromarray(np.hstack([frame, np.full((len(frame), 4), 255, np.uint8), denoise(frame)]))
for left, label in ((10, "One frame"), (frame.shape[1] + 14, "Denoised")):
    ImageDraw.Draw(picture).text(
        (left, len(frame) - 28), label, 255, font_size=18, stroke_width=2, stroke_fill=0
    )
picture.save(Path(__file__).with_suffix(".png"), optimize=True)
