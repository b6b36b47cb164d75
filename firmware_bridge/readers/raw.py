"""Headerless pixels, described by the profile."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.frames import MAX_SIDE
from firmware_bridge.profile import Profile, toml_line
from firmware_bridge.readers.arrays import flat_array
from firmware_bridge.readers.guess import guess_raw
from firmware_bridge.readers.stored import Stored
from firmware_bridge.scale import Undeclared


def read(path: Path, profile: Profile, resources: ExitStack) -> Stored:
    size = path.stat().st_size - profile.header_bytes
    one_byte = profile.dtype in ("uint8", "int8")
    if not (profile.dtype and profile.depth and profile.axes and (profile.byte_order or one_byte)):
        raise _guessed_layout(path, profile)
    dtype = np.dtype(profile.dtype).newbyteorder(">" if profile.byte_order == "big" else "<")
    axes = profile.axes if "frame" in profile.axes else ("frame", *profile.axes)
    if "repeat" in axes and not profile.repeats:
        raise UserError(f"The length of the repeat axis of {path} is not known. Give repeats in the profile.")
    repeats = profile.repeats if profile.repeats and "repeat" in axes else 1
    aline_bytes = profile.depth * dtype.itemsize * repeats
    alines = profile.alines or max(1, size // aline_bytes)
    if not profile.alines and alines > MAX_SIDE:
        raise UserError(f"{path} has {alines:,} A-lines, too many for one frame. Give alines in the profile.")
    frames, spare = divmod(size, alines * aline_bytes)
    if spare or frames < 1:
        raise UserError(
            f"{path} has {size:,} bytes of pixels, which is no whole number of {profile.depth} x {alines} "
            f"{profile.dtype} frames. Correct depth, alines, dtype or header_bytes, or copy the file again."
        )
    sides = {"repeat": repeats, "frame": frames, "depth": profile.depth, "aline": alines}
    shape = tuple(sides[axis] for axis in axes if profile.alines or "repeat" in axes or axis != "frame")
    return Stored(flat_array(resources.enter_context(path.open("rb")), profile.header_bytes, shape, dtype))


def _guessed_layout(path: Path, profile: Profile) -> Undeclared:
    guessed = guess_raw(path, profile).settings()
    lines = [toml_line(key, value) for key, value in guessed.items() if key not in profile.settings()]
    return Undeclared(
        f"{path} is headerless: nothing says how its bytes are laid out, though its pixels give a hint.",
        "\n".join(
            ["# Guessed; probe-import --inspect shows it. The last of the axes changes fastest.", *lines]
        ),
    )
