"""One connection to a server, and the messages in flight on it."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path
from time import perf_counter_ns, sleep
from typing import NamedTuple, TypeVar

import numpy as np
import zmq

from firmware_bridge import wire
from firmware_bridge.client.keys import secure_client
from firmware_bridge.errors import UserError
from firmware_bridge.process import HomeProcess
from firmware_bridge.wire import Flag, Header, Status

MS = 1_000_000  # in nanoseconds
NAP_NS = 300_000  # shorter naps take CPU from a server on this machine; longer ones inflate the latency
LONGEST_CALL_S = 0.1  # on Windows, Ctrl-C takes effect only once a call into ZeroMQ has returned
Result = TypeVar("Result")


class Reply(NamedTuple):
    header: Header
    clean: np.ndarray | None  # None for a live frame whose status is DROPPED or LOST
    latency_ms: float  # from handing over the frame to having its reply


class Sent(NamedTuple):
    header: Header
    dtype: np.dtype | None = None  # the caller's, which the wire may not have
    size: int = 0  # of its pixels on the wire

    def clean(self, header: Header, message: memoryview) -> np.ndarray:
        if header.status != Status.OK:
            raise UserError(f"The server refused frame {header.sequence}. {wire.read_text(message)}")
        clean = wire.read_pixels(header, message)
        return clean.astype(self.dtype, copy=False) if header.pixel_type == self.header.pixel_type else clean

    def lost(self) -> Reply:
        return Reply(self.header._replace(status=Status.LOST), None, float("nan"))


class Connection:
    def __init__(self, address: str, timeout_s: float, keys: str | Path | None) -> None:
        self.address = address
        self.timeout_s = timeout_s
        self._keys = keys
        self.in_flight: deque[Sent] = deque()
        self.heard_ns = 0  # since when a reply has been owed and none has come
        self.home = HomeProcess("Client")
        self._calls_per_wait = ceil(timeout_s / LONGEST_CALL_S)
        self._call_ms = ceil(1000 * timeout_s / self._calls_per_wait)
        self.socket = self._connect()

    def reset(self) -> None:
        """Forgets what an interrupted call left in flight. A stream's worth goes with its connection."""
        self.home.check()
        if len(self.in_flight) > 1:
            self._reconnect()
        self.in_flight = deque()

    def is_up(self) -> bool:
        return bool(self.socket.poll(0, zmq.POLLOUT))

    def wait_until_up(self) -> None:
        if not any(self.socket.poll(self._call_ms, zmq.POLLOUT) for _ in range(self._calls_per_wait)):
            raise self.silence()

    def has_room(self, frame: np.ndarray, window: int) -> bool:
        size = frame.size * wire.PIXEL_TYPES[wire.pixel_code(frame.dtype)].itemsize
        size += sum(sent.size for sent in self.in_flight)
        return not self.in_flight or (len(self.in_flight) < window and size <= wire.MAX_PIXEL_BYTES)

    def send(self, sent: Sent, message: bytes | memoryview, live: bool = False) -> None:
        if live:
            with suppress(zmq.Again):  # the next reply will show that it was lost
                self.socket.send(message, zmq.DONTWAIT)
        else:
            self._until_timeout(lambda: self.socket.send(message))
        if not self.in_flight:
            self.heard_ns = perf_counter_ns()
        self.in_flight.append(sent)

    def wait(self) -> tuple[Header, memoryview]:
        """The next message that answers one in flight."""
        while not (received := self._until_timeout(self._receive)):
            pass
        return received

    def replies(self, until_ns: int, live: bool, enough: Callable[[], bool] = bool) -> Iterator[Reply]:
        """Those that have come, and those that come by `until_ns` while any are owed and wanted."""
        while self.in_flight and not enough():
            if self.socket.poll(max(0, until_ns - perf_counter_ns()) // MS):
                if received := self._receive():
                    yield from self.settle(*received)
            elif perf_counter_ns() - self.heard_ns > self.timeout_s * 1e9:
                error = self.silence()
                if not live:
                    raise error
                yield from self.write_off()
            elif (left_ns := until_ns - perf_counter_ns()) <= 0:
                return
            else:  # a poll cannot wait for less than a millisecond
                sleep(min(left_ns, NAP_NS) / 1e9)

    def settle(self, header: Header, message: memoryview) -> Iterator[Reply]:
        """Replies come in order, so one also tells that the frames before its own will get none."""
        while self.in_flight and self.in_flight[0].header.sequence <= header.sequence:
            sent = self.in_flight.popleft()
            if sent.header.sequence == header.sequence:
                clean = None if header.status == Status.DROPPED else sent.clean(header, message)
                yield Reply(header, clean, (self.heard_ns - sent.header.captured_ns) / MS)
            elif sent.header.flags & Flag.LIVE:
                yield sent.lost()
            else:
                raise ConnectionError(
                    f"Frame {sent.header.sequence} got no reply: the link to {self.address} broke, "
                    "or the server restarted. Send the frames again."
                )

    def write_off(self) -> Iterator[Reply]:
        while self.in_flight:
            yield self.in_flight.popleft().lost()

    def silence(self) -> TimeoutError:
        """A silent link may be dead without TCP knowing, and may still hold old frames, so it is remade."""
        self._reconnect()
        return TimeoutError(
            f"No answer from {self.address} in {self.timeout_s:g} s. Check that edge-run is running there, "
            "and what it prints. Either both ends use keys from one probe-keys folder, or neither does."
        )

    def _until_timeout(self, call: Callable[[], Result]) -> Result:
        for _ in range(self._calls_per_wait):
            try:
                return call()
            except zmq.Again:
                continue
        raise self.silence()

    def _receive(self) -> tuple[Header, memoryview] | None:
        message = self.socket.recv(copy=False).buffer
        header = wire.read_header(message)
        oldest = self.in_flight[0].header
        if header.stream != oldest.stream or header.sequence < oldest.sequence:
            return None  # late: nobody is waiting for it any longer
        self.heard_ns = perf_counter_ns()
        return header, message

    def _reconnect(self) -> None:
        self.socket.close()
        self.socket = self._connect()

    def _connect(self) -> zmq.Socket:
        socket: zmq.Socket = zmq.Context.instance().socket(zmq.DEALER)
        socket.linger = 0
        socket.immediate = True  # never queue for a server that is not there
        socket.sndhwm = socket.rcvhwm = 2 * wire.MAX_IN_FLIGHT
        socket.sndtimeo = socket.rcvtimeo = self._call_ms
        socket.connect_timeout = ceil(self.timeout_s * 1000)
        socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        try:
            if self._keys:
                secure_client(socket, Path(self._keys))
            socket.connect(self.address)
        except (UserError, zmq.ZMQError) as error:
            socket.close()
            raise UserError(f"Cannot connect to {self.address}: {error}") from None
        return socket
