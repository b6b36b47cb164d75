"""Replies, sent without ever waiting for a client or keeping much for one."""

import zmq

from firmware_bridge import wire

LARGE_BYTES = 1 << 20  # ZeroMQ's queue counts messages, which is bound enough for smaller ones
MORE = int(zmq.DONTWAIT | zmq.SNDMORE)


class Outbox:
    def __init__(self, socket: zmq.Socket) -> None:
        self._socket = socket
        self._large: list[tuple[bytes, int, zmq.MessageTracker]] = []  # those still queued

    def send(self, peer: bytes, message: bytes | memoryview) -> bool:
        """Sends a copy, unless the client has gone or is not reading. `MemoryError` leaves nothing sent."""
        large = len(message) > LARGE_BYTES
        if large:
            self._large = [queued for queued in self._large if not queued[2].done]
            if sum(size for owner, size, _ in self._large if owner == peer) > 2 * wire.MAX_PIXEL_BYTES:
                return False
            message = bytes(message)
        try:
            self._socket.send(peer, MORE)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EAGAIN, zmq.EHOSTUNREACH):
                raise
            return False
        if large:
            self._large.append((peer, len(message), self._socket.send(message, copy=False, track=True)))
        else:
            self._socket.send(message)
        return True
