"""OCTproZ's Socket Stream extension as a feed of frames."""

import select
import socket
import struct
from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from firmware_bridge.client import Item, Place
from firmware_bridge.client.address import host_and_port
from firmware_bridge.errors import UserError
from firmware_bridge.frames import check_shape
from firmware_bridge.probe.feed import Feed
from firmware_bridge.profile import Profile
from firmware_bridge.source import ScanInfo

MAGIC = struct.pack(">I", 299792458)
HEADER = struct.Struct(">4sIHHB")  # magic, bytes of pixels, depth, A-lines, bits
TIMESTAMP_BYTES = 8
MAX_BUFFER_BYTES = 1 << 30
FULL_SCALE_BITS = (8, 10, 12, 16)  # OCTproZ scales a picture to the first of these that holds its bit depth


class OctprozStream:
    """Each of OCTproZ's buffers is one volume. Nothing is sent to it: replies would mix with frames."""

    def __init__(
        self, address: str, timestamps: bool, timeout_s: float, profile: Profile | None = None
    ) -> None:
        self._address, self._timestamps, self._profile = address, timestamps, profile or Profile()
        try:
            self._socket = socket.create_connection(host_and_port(address, "octproz"), timeout_s)
        except OSError as error:
            raise UserError(
                f"Cannot reach {address} ({error}). Start OCTproZ's Socket Stream extension in TCP/IP mode."
            ) from None
        self._socket.setblocking(False)

    def feed(self) -> Feed:
        info = ScanInfo(window_db=self._profile.window_db, pixel_um=self._profile.pixel_um, profiled=True)
        return Feed("OCTproZ", info, self._items(), self._profile.clipping, is_captured=True)

    def _items(self) -> Iterator[Item]:
        volume = 0
        while header := (
            yield from self._read(HEADER.size + TIMESTAMP_BYTES * self._timestamps, may_end=True)
        ):
            magic, size, depth, alines, bits = HEADER.unpack_from(header)
            if magic != MAGIC:
                raise self._out_of_step(volume)
            dtype = _pixel_type(size, depth, alines, bits)
            pixels = yield from self._read(size)
            if volume == 0:
                self._check_next_magic()
            bits = next(full for full in FULL_SCALE_BITS if bits <= full)
            scale = self._profile
            if bits % 8 and not scale.converts:
                scale = replace(scale, bits=bits)
            for position, frame in enumerate(np.frombuffer(pixels, dtype).reshape(-1, alines, depth)):
                yield scale.apply(frame.T), Place(volume, position)
            volume += 1

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int, may_end: bool = False) -> Generator[None, None, bytearray]:
        data, filled = bytearray(size), 0
        while filled < size:
            try:
                count = self._socket.recv_into(memoryview(data)[filled:])
            except BlockingIOError:
                if not self._is_readable(0.001):
                    yield None
                continue
            if not count and may_end and not filled:
                return bytearray()
            if not count:
                cure = " If its timestamps are off, drop --timestamps." * self._timestamps
                raise UserError(f"{self._address} hung up in the middle of a buffer.{cure}")
            filled += count
        return data

    def _check_next_magic(self) -> None:
        """Nothing flags a timestamp, and a wrong guess would shift the first pictures without a sign."""
        if self._is_readable(0.1) and not MAGIC.startswith(self._socket.recv(len(MAGIC), socket.MSG_PEEK)):
            raise self._out_of_step(1)

    def _is_readable(self, wait_s: float) -> bool:
        return bool(select.select([self._socket], [], [], wait_s)[0])

    def _out_of_step(self, buffers: int) -> UserError:
        if not buffers:
            return UserError(
                f"{self._address} sends no header. In the Socket Stream extension, turn the header on."
            )
        cure = "off there, drop" if self._timestamps else "on there, add"
        return UserError(
            f"A header from {self._address} is out of place. If timestamps are {cure} --timestamps."
        )


def _pixel_type(size: int, depth: int, alines: int, bits: int) -> np.dtype:
    if not 1 <= bits <= 16:
        raise UserError(f"OCTproZ sends {bits}-bit pixels. Set its bit depth to 16 or less.")
    check_shape((depth, alines))
    dtype = np.dtype("u1" if bits <= 8 else "<u2")
    if not size or size % (depth * alines * dtype.itemsize):
        raise UserError(
            f"OCTproZ's buffer of {size} bytes is no whole number of {depth}x{alines} {bits}-bit frames."
        )
    if size > MAX_BUFFER_BYTES:
        raise UserError(
            f"OCTproZ's buffer has {size} bytes, over {MAX_BUFFER_BYTES}. Put fewer B-scans in a buffer."
        )
    return dtype
