"""What the viewer and the recorder are told: of the server, of each exam, and of each frame."""

import re
import secrets
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.source import ScanInfo
from firmware_bridge.wire import Flag, Header

MAX_LABEL = 100
ORIGIN = int(Flag.SIMULATED | Flag.REPLAYED | Flag.PROFILED)


@dataclass(frozen=True)
class ServerFacts:
    model_id: str
    engine: str
    grain: float
    compound: int = 1
    signal_range: dict[str, list[float]] = field(default_factory=dict)
    window_db: tuple[float, float] | None = None  # of the server's profile
    advice: str = ""  # what to run where this engine is too slow


@dataclass(frozen=True)
class Exam:
    """One subject and site, from Start to Stop. It has an acquisition for each sender and kind of frame."""

    subject: str = ""
    site: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    def __post_init__(self) -> None:
        for text in (self.subject, self.site):
            if len(text) > MAX_LABEL or re.search(r"[\0-\x1f\ud800-\udfff]", text):
                raise UserError(
                    f"Subject and site are each one line of up to {MAX_LABEL} characters of UTF-8."
                )


class Lent(NamedTuple):
    """A frame in shared memory."""

    header: Header
    slot: int
    shape: tuple[int, int]
    dtype: str
    column_major: bool  # kept as it came: transposing is the borrower's work
    denoised: bool
    sender: int  # counts up with each new one
    scaled_here: bool  # by the server's profile, and not by the sender's
    age_ns: int
    waited_ns: int  # the part of its age before the engine took it
    recorded_ns: int  # since 1970
    offered_at: float  # on the monotonic clock, which processes share

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Lent":
        header, slot, shape, *rest = fields
        return cls(Header._make(header), slot, tuple(shape), *rest)

    @property
    def kind(self) -> str:
        """The same for the frames of an exam that belong in one acquisition."""
        header = self.header
        origin = header.flags & ORIGIN, self.scaled_here, self.sender
        return repr((self.shape, self.dtype, header.repeat_count or 1, header.pixel_um, origin))

    def pixels(self, memory: Any) -> np.ndarray:
        """The raw and the denoised picture, which are the borrower's until it returns them."""
        if self.column_major:
            return np.ndarray((2, *self.shape[::-1]), self.dtype, memory, self.slot).swapaxes(1, 2)
        return np.ndarray((2, *self.shape), self.dtype, memory, self.slot)

    def info(self, server: ServerFacts, exam: Exam | None) -> ScanInfo:
        """The wire does not say which dB window a sender's own profile had, so that one stays unknown."""
        window_db = server.window_db if self.scaled_here else None
        return ScanInfo(
            subject=exam.subject if exam else "",
            site=exam.site if exam else "",
            window_db=(window_db[0], window_db[1]) if window_db else None,
            pixel_um=self.header.pixel_um,
            profiled=bool(self.header.flags & Flag.PROFILED),
            simulated=bool(self.header.flags & Flag.SIMULATED),
            grain=server.grain,
            compound=server.compound,
        )
