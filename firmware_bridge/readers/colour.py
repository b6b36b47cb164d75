"""Grey pictures that were saved with colours, alpha or both."""

from pathlib import Path

import numpy as np

from firmware_bridge.console import note_once
from firmware_bridge.errors import UserError

JPEG_TINT = 6 / 255  # what compression leaves around a coloured mark
LARGEST_OVERLAY = 0.1  # of the pixels that are not black
LUMA = (0.299, 0.587, 0.114)


def grey(samples: np.ndarray, path: Path) -> np.ndarray:
    """From (depth, A-line, channel)."""
    colours = 3 if samples.shape[-1] >= 3 else 1
    alpha = samples[..., colours:]
    if alpha.size and alpha.min() != alpha.max():
        raise UserError(f"{path} is partly transparent. Export it in grey, without an alpha channel.")
    if (samples[..., 1:colours] == samples[..., :1]).all():
        return samples[..., 0]
    channels = np.moveaxis(samples[..., :3], -1, 0).astype(np.float32, order="C")
    brightest = channels.max(0)
    tint = JPEG_TINT * brightest.max()
    coloured = np.count_nonzero(brightest - channels.min(0) > tint)
    if coloured > LARGEST_OVERLAY * np.count_nonzero(brightest > tint):
        raise UserError(
            f"{path} is in colour, from which intensity cannot be recovered. Export it in grey, "
            "without a colour map."
        )
    if coloured:
        note_once(f"{path} has a small coloured overlay, which is read as grey.", ("overlay", path.parent))
    luma = np.tensordot(LUMA, channels, 1)
    return (luma if samples.dtype.kind == "f" else np.rint(luma)).astype(samples.dtype)
