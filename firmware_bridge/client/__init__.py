"""The Python client: frames out, clean frames back."""

import json
import secrets
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter_ns, sleep
from typing import Any

import numpy as np

from firmware_bridge import wire
from firmware_bridge.client.address import endpoint
from firmware_bridge.client.connection import MS, Connection, Reply, Sent
from firmware_bridge.defaults import DEFAULT_ADDRESS, DEFAULT_TIMEOUT_S
from firmware_bridge.errors import UserError
from firmware_bridge.frames import check_shape
from firmware_bridge.wire import Flag, Header, Place, Status

__all__ = ["Client", "Item", "Place", "Reply"]

LOSSLESS_WINDOW = 8  # enough to keep the engine busy; more would only wait longer

# None stands for "no frame yet", so that a source which waits for hardware does not hold up replies.
Item = np.ndarray | tuple[np.ndarray, Place] | None


class Client:
    """Talks to edge-run, from one thread and one call at a time.

    A refused frame raises `UserError` and silence raises `TimeoutError`. The client stays usable after both.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        keys: str | Path | None = None,
        flags: int = 0,
        pixel_um: tuple[float, float] | None = None,
    ) -> None:
        if not 0 < timeout_s <= 1e6:
            raise UserError(f"The time-out is in seconds, above 0 and up to a million, not {timeout_s}.")
        self.address = endpoint(address)
        self.timeout_s = timeout_s
        self._flags = int(flags) & ~int(Flag.LIVE)
        self._pixel_um = pixel_um or (0.0, 0.0)
        self._stream = secrets.randbits(64)
        self._sequence = 0
        self._message = wire.FrameMessage()
        self._connection = Connection(self.address, timeout_s, keys)

    def denoise(self, frame: np.ndarray, place: Place | None = None) -> np.ndarray:
        """The clean frame, with the same shape, type and scale."""
        self._connection.reset()
        frame = np.asarray(frame)
        sent = self._number(frame, place, self._flags)
        self._connection.send(sent, self._pack(sent.header, frame))
        return sent.clean(*self._connection.wait())

    def describe(self, like: np.ndarray | None = None) -> dict[str, Any]:
        """The server's model (the fields of its `ModelInfo`), engine, device, frame sizes and counters.

        Given a frame, the server first gets ready for its size and type, so that a stream starts on time.
        """
        self._connection.reset()
        own_stream = secrets.randbits(64)  # so as to leave no gap in that of the frames
        header = Header(stream=own_stream, flags=Flag.DESCRIBE)
        if like is not None:
            check_shape(like.shape)
            depth, alines = like.shape
            header = header._replace(depth=depth, alines=alines, pixel_type=wire.pixel_code(like.dtype))
        self._connection.send(Sent(header), header.pack())
        return json.loads(wire.read_text(self._connection.wait()[1]))

    def stream(
        self, frames: Iterable[Item], live: bool = False, fps: float | None = None, burst: int = 1
    ) -> Iterator[Reply]:
        """Sends frames without waiting, at `fps` in bursts if given, and yields one reply for each.

        Lossless replies are all clean and in order. A live stream does not wait for the server: it reports
        what was dropped or lost, and carries on when the server is back.
        """
        self._connection.reset()
        in_flight = self._connection.in_flight
        self._connection.wait_until_up()
        failures: list[Exception] = []
        for reply in self._pipeline(_until_failure(frames, failures), live, fps, burst):
            yield reply
            self._connection.home.check()
            if self._connection.in_flight is not in_flight:
                raise UserError("This client was used in the middle of a stream. Open a second one for that.")
        if failures:
            raise failures[0]

    def close(self) -> None:
        self._connection.socket.close()  # in a forked child, pyzmq leaves the parent's socket alone

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pipeline(self, frames: Iterable[Item], live: bool, fps: float | None, burst: int) -> Iterator[Reply]:
        link = self._connection
        flags = int(self._flags | Flag.LIVE * live)
        count = due_ns = 0
        for item in frames:
            if item is None:
                yield from self._idle(perf_counter_ns() + MS, live)
                continue
            frame, place = item if isinstance(item, tuple) else (item, None)
            frame = np.asarray(frame)
            if fps and count % burst == 0:  # after a stall, only a little is made up for
                now_ns = perf_counter_ns()
                due_ns = max(due_ns + round(burst * 1e9 / fps), now_ns - wire.STALE_NS) if count else now_ns
            yield from self._idle(due_ns, live)
            count += 1
            has_room = partial(link.has_room, frame, wire.MAX_IN_FLIGHT if live else LOSSLESS_WINDOW)
            if live:
                yield from link.replies(link.heard_ns + wire.STALE_NS, live, enough=has_room)
            while not live and not has_room():
                yield from link.settle(*link.wait())
            sent = self._number(frame, place, flags)
            if live and not link.is_up():  # it took with it what was in flight
                yield from link.write_off()
                yield sent.lost()
            elif live and not has_room():
                yield sent.lost()
            else:
                link.send(sent, self._pack(sent.header, frame), live)
        while link.in_flight:
            yield from link.replies(perf_counter_ns() + 100 * MS, live)

    def _idle(self, until_ns: int, live: bool) -> Iterator[Reply]:
        yield from self._connection.replies(until_ns, live)
        if (left_ns := until_ns - perf_counter_ns()) > 0:
            sleep(left_ns / 1e9)

    def _number(self, frame: np.ndarray, place: Place | None, flags: int) -> Sent:
        check_shape(frame.shape)
        code = wire.pixel_code(frame.dtype)
        sequence = self._sequence
        order = wire.COLUMN_MAJOR if abs(frame.strides[0]) < abs(frame.strides[1]) else wire.ROW_MAJOR
        self._sequence += 1
        fields = (Status.OK, code, order, self._stream, sequence, perf_counter_ns())
        header = Header._make(
            (*fields, *(place or (0, sequence % 2**32, 0, 1)), *frame.shape, flags, 0, *self._pixel_um)
        )
        return Sent(header, frame.dtype, frame.size * wire.PIXEL_TYPES[code].itemsize)

    def _pack(self, header: Header, frame: np.ndarray) -> memoryview:
        self._message.pixels(frame.shape, wire.PIXEL_TYPES[header.pixel_type], header.order)[...] = frame
        return self._message.finish(header)


def _until_failure(frames: Iterable[Item], failures: list[Exception]) -> Iterator[Item]:
    """Sets a source's error aside, so that the frames it did deliver still get their replies."""
    try:
        yield from frames
    except Exception as error:
        failures.append(error)
