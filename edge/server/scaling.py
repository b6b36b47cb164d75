"""The server's scanner profile, applied to frames that have had none."""

from dataclasses import replace

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.scale import DB_PER_DECADE, Clipping
from firmware_bridge.wire import Flag, Header

PROFILED = int(Flag.PROFILED)
MOST_ABOVE_WHITE = 0.5
MOST_BYTES_ABOVE_WHITE = 0.01  # uint8 is nearly always a finished picture, and seldom dB
CURE = (
    "If they are a finished picture, send them with the flag `profiled` (probe-send: --profile with "
    'values = "log"). If not, correct the profile that edge-run was given.'
)


class Scaling:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._clipped = 0
        self._pixels = 0

    @property
    def clipped_percent(self) -> int:
        return 100 * self._clipped // max(self._pixels, 1)

    def apply(self, header: Header, pixels: np.ndarray) -> tuple[Header, np.ndarray]:
        """The frame that the pixels stand for, unless they are plainly on another scale."""
        clipping = Clipping()
        frame = replace(self.profile, clipping=clipping).apply(pixels)
        if self.profile.converts:
            self._check(pixels, clipping.above / pixels.size)
        self._clipped += clipping.below + clipping.above
        self._pixels += pixels.size
        depth_um, aline_um = header.pixel_um or self.profile.pixel_um or (0.0, 0.0)
        return header._replace(flags=header.flags | PROFILED, depth_um=depth_um, aline_um=aline_um), frame

    def _check(self, pixels: np.ndarray, above_white: float) -> None:
        values = self.profile.values or "log"
        white = self.profile.span[1]
        if values in DB_PER_DECADE:
            white = 10 ** min(white / DB_PER_DECADE[values], 30)
        is_bytes = pixels.dtype == np.uint8
        if is_bytes and white > 2 * 255:
            raise UserError(f"The server's profile puts white at {white:.0f}, beyond uint8 pixels. {CURE}")
        if above_white > (MOST_BYTES_ABOVE_WHITE if is_bytes and values != "log" else MOST_ABOVE_WHITE):
            raise UserError(
                f"These {pixels.dtype} pixels would be saturated by the server's profile, "
                f'whose values are "{values}" with white at {white:g}. {CURE}'
            )
