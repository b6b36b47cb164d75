"""NRRD. Its fastest axis comes last, as in NumPy."""

from contextlib import ExitStack
from pathlib import Path

import nrrd
import numpy as np

from firmware_bridge.profile import Profile
from firmware_bridge.readers.marks import MARK, read_mark
from firmware_bridge.readers.stored import Stored, in_micrometres, unless_unset


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    array, header = nrrd.read(str(path), index_order="C")
    if "space directions" in header:
        steps = np.linalg.norm(header["space directions"], axis=1)
        units = header.get("space units", ["mm"])[:1] * len(steps)  # as ITK and 3D Slicer take it
    else:
        steps, units = header.get("spacings", ()), header.get("units", ())
    spacing = [in_micrometres(step, unit) for step, unit in zip(steps, units, strict=False)]
    return Stored(array, spacing_um=unless_unset(spacing[::-1]), marked=read_mark(header.get(MARK, "")))
