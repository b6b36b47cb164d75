"""The message that crosses the wire: one header, then pixels. docs/protocol.md is its reference."""

import struct
from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.frames import check_shape

MAGIC, VERSION = b"LUSW", 1
LAYOUT = struct.Struct("<4sB BBB QQQ IIHHHH II ff")  # magic, version, then the fields of `Header`
HEADER_BYTES = LAYOUT.size
MAX_PIXEL_BYTES = 64 << 20  # in one frame, and in all the frames that one client has in flight
MAX_MESSAGE_BYTES = 65 << 20  # ZeroMQ hangs up on more; the slack lets a wrong size get a readable answer
MAX_IN_FLIGHT = 128
STALE_NS = 20_000_000  # a live frame this old gives way to a newer one
STALL_NS = 100_000_000  # or this old, while the engine is faster than the probe and so will catch up

# Those after the third mean something only to a server that has a scanner profile.
PIXEL_TYPES = dict(enumerate(map(np.dtype, ("u1", "<u2", "<f4", "i1", "<i2", "<i4", "<c8")), start=1))
PIXEL_CODES = {dtype: code for code, dtype in PIXEL_TYPES.items()}
ROW_MAJOR, COLUMN_MAJOR = 0, 1  # of (depth, A-line): a column-major frame has depth fastest


class Flag(IntFlag):
    LIVE = 1  # may be skipped for a newer frame; without it, the frame is lossless
    TEST = 2  # never shown or recorded
    SIMULATED = 4
    REPLAYED = 8
    PROFILED = 16  # a scanner profile has been applied, and must not be again
    DESCRIBE = 32  # not a frame: asks the server to describe itself, and to prepare for the size given


ALL_FLAGS = sum(Flag)


class Status(IntEnum):
    OK = 0
    DROPPED = 1  # a live frame gave way to a newer one
    REFUSED = 2  # UTF-8 text follows, and says why
    BUSY = 3  # the client has too many lossless frames in flight
    LOST = 255  # never on the wire: a client's word for a live frame that got no reply


class Header(NamedTuple):
    status: int = Status.OK
    pixel_type: int = 0
    order: int = ROW_MAJOR
    stream: int = 0  # random, and new each time a sender starts
    sequence: int = 0
    captured_ns: int = 0  # on any steady clock of the sender's; 0 if it has none
    volume: int = 0
    position: int = 0
    repeat: int = 0
    repeat_count: int = 1
    depth: int = 0
    alines: int = 0
    flags: int = 0
    server_us: int = 0  # in a reply: how long the server worked on the frame
    depth_um: float = 0.0  # pixel sizes; 0 where unknown
    aline_um: float = 0.0

    @property
    def pixel_um(self) -> tuple[float, float] | None:
        return (self.depth_um, self.aline_um) if self.depth_um and self.aline_um else None

    def pack(self) -> bytes:
        return LAYOUT.pack(MAGIC, VERSION, *self)


class Place(NamedTuple):
    """Where a frame belongs in an acquisition. The recorder groups repeats by it."""

    volume: int = 0
    position: int = 0
    repeat: int = 0
    repeat_count: int = 1


def read_header(message: Any) -> Header:
    if len(message) < HEADER_BYTES:
        raise UserError(
            f"A message starts with a {HEADER_BYTES}-byte header, but this has {len(message)} bytes."
        )
    fields = LAYOUT.unpack_from(message)
    if fields[0] != MAGIC:
        raise UserError(f"A message starts with {MAGIC!r}, not {fields[0]!r}. Put nothing before the header.")
    if fields[1] != VERSION:
        raise UserError(f"This end speaks protocol {VERSION}, not {fields[1]}. Use one release at both ends.")
    return Header._make(fields[2:])


def read_pixels(header: Header, message: Any) -> np.ndarray:
    """The pixels of a message as a (depth, A-line) view of it, if its header agrees with them."""
    dtype, shape = PIXEL_TYPES.get(header.pixel_type), (header.depth, header.alines)
    if dtype is None:
        known = ", ".join(f"{code} ({kind})" for code, kind in PIXEL_TYPES.items())
        raise UserError(f"There is no pixel type {header.pixel_type}. Use one of {known}.")
    if header.order > COLUMN_MAJOR:
        raise UserError(f"The memory order is 0 (A-line fastest) or 1 (depth fastest), not {header.order}.")
    if header.flags > ALL_FLAGS:
        raise UserError(f"The flags {header.flags:#x} have unknown bits. Write the header little-endian.")
    if header.repeat >= max(header.repeat_count, 1):
        raise UserError(f"There is no repeat {header.repeat} of {header.repeat_count}. Count repeats from 0.")
    if not (0 <= header.depth_um < np.inf and 0 <= header.aline_um < np.inf):
        raise UserError("Pixel sizes are finite and positive, or 0 where they are unknown.")
    size = pixel_bytes(shape, dtype)
    if len(message) != HEADER_BYTES + size:
        raise UserError(
            f"A {dtype} frame of {header.depth}x{header.alines} has {size} bytes, but "
            f"{len(message) - HEADER_BYTES} follow the header. Check its size and pixel type."
        )
    return pixel_view(message, shape, dtype, header.order)


def read_text(message: Any) -> str:
    return bytes(message[HEADER_BYTES:]).decode(errors="replace")


def pixel_code(dtype: np.dtype) -> int:
    """Floats of any width travel as float32, in which they are computed."""
    code = (
        PIXEL_CODES.get(dtype) or {"f": 3, "c": 7}.get(dtype.kind) or PIXEL_CODES.get(dtype.newbyteorder("<"))
    )
    if code is None:
        raise UserError(f"Pixels of type {dtype} have no known scale. Use uint8, uint16 or floats in 0..1.")
    return code


def pixel_bytes(shape: tuple[int, ...], dtype: np.dtype) -> int:
    check_shape(shape)
    size = shape[0] * shape[1] * dtype.itemsize
    if size > MAX_PIXEL_BYTES:
        raise UserError(f"A frame may have {MAX_PIXEL_BYTES} bytes, but this one has {size}. Crop it.")
    return size


def pixel_view(message: Any, shape: tuple[int, ...], dtype: np.dtype, order: int) -> np.ndarray:
    return np.ndarray(shape, dtype, message, HEADER_BYTES, order="F" if order else "C")


class FrameMessage:
    """One buffer in which message after message is made. Send it with a copy: the next overwrites it."""

    def __init__(self) -> None:
        self._buffer = memoryview(bytearray())
        self._kind: tuple | None = None

    def pixels(self, shape: tuple[int, ...], dtype: np.dtype, order: int) -> np.ndarray:
        """Where to write the pixels."""
        if (shape, dtype, order) != self._kind:
            size = HEADER_BYTES + pixel_bytes(shape, dtype)
            if size > len(self._buffer):
                self._buffer = memoryview(bytearray(size))
            self._message, self._kind = self._buffer[:size], (shape, dtype, order)
            self._pixels = pixel_view(self._message, shape, dtype, order)
        return self._pixels

    def finish(self, header: Header) -> memoryview:
        self._message[:HEADER_BYTES] = header.pack()
        return self._message
