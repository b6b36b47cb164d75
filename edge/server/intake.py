"""Messages in: frames join their client's backlog, and all else is answered at once."""

from collections.abc import Callable
from itertools import islice
from time import perf_counter_ns

import zmq

from edge.server.backlog import LIVE, Backlog, Streams, Waiting
from edge.server.gate import MAX_CLIENTS
from firmware_bridge import wire
from firmware_bridge.errors import UserError
from firmware_bridge.wire import Flag, Header

DESCRIBE = int(Flag.DESCRIBE)
EVENTS, POLLIN = int(zmq.EVENTS), int(zmq.POLLIN)


class Intake:
    def __init__(
        self,
        socket: zmq.Socket,
        refuse: Callable[[bytes, Header, str], None],
        describe: Callable[[bytes, Header], None],
        shed: Callable[[Waiting], None],
        at_once: Callable[[Header], int],
    ) -> None:
        self.backlogs: dict[bytes, Backlog] = {}
        self.received = 0
        self.work_ns = 0  # what a frame takes; the frame loop keeps it up to date
        self._socket = socket
        self._refuse = refuse
        self._describe = describe
        self._shed = shed
        self._at_once = at_once
        self._streams = Streams()

    def gather(self, budget_ns: int) -> None:
        """Takes in what has arrived, which alone tells whether a live frame has a newer one behind it."""
        newest = None
        if not self.backlogs:
            try:
                newest = self._receive()
            except zmq.Again:
                return
            if newest and not newest.header.flags & LIVE and self._at_once(newest.header) == 1:
                return
        end_ns = perf_counter_ns() + budget_ns
        while (now_ns := perf_counter_ns()) < end_ns and len(self.backlogs) <= MAX_CLIENTS:
            # Behind a stale frame, newer ones may still be on their way up from the kernel's buffers.
            if not int(self._socket.get(EVENTS)) & POLLIN and not (
                newest and newest.is_stale(now_ns, self.work_ns) and self._socket.poll(1)
            ):
                return
            newest = self._receive()

    def take(self, peer: bytes, alone: bool) -> list[Waiting]:
        """The oldest frame or, where a client is `alone` and has one waiting for each core, all of those."""
        backlog = self.backlogs[peer]
        self._thin(backlog)
        count = self._at_once(backlog.frames[0].header) if alone else 1
        if sum(self._at_once(frame.header) == count for frame in islice(backlog.frames, count)) < count:
            count = 1
        if len(backlog.frames) == count:
            del self.backlogs[peer]
        return [backlog.take() for _ in range(count)]

    def _receive(self) -> Waiting | None:
        peer = self._socket.recv()
        message = part = self._socket.recv(copy=False)
        parts = 1
        while part.more:
            part = self._socket.recv(copy=False)
            parts += 1
        header = None
        try:
            if parts == 1 or len(message) >= wire.HEADER_BYTES:
                header = wire.read_header(message.buffer)
            if header is None or parts > 1:
                raise UserError(f"Send header and pixels as one part, from a DEALER socket, not as {parts}.")
        except UserError as error:
            self.received += 1
            self._refuse(peer, header or Header(), str(error))
            return None
        if header.flags & DESCRIBE and len(message) == wire.HEADER_BYTES:
            self._describe(peer, header)
            return None
        self.received += 1
        frame = self._streams.arrive(peer, header, message, perf_counter_ns())
        backlog = self.backlogs.get(peer) or self.backlogs.setdefault(peer, Backlog())
        backlog.add(frame)
        self._thin(backlog)
        return frame

    def _thin(self, backlog: Backlog) -> None:
        while backlog.must_shed(perf_counter_ns(), self.work_ns):
            self._shed(backlog.take())
