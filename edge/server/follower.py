"""The choice of the one stream that is shown and recorded."""

import os

import zmq

from edge.server.backlog import Waiting

PATIENCE_NS = 1_000_000_000
LONGEST_ROUND_NS = 50_000_000


class Follower:
    """Keeps to one sender until it hangs up or falls silent, so that two are never mixed."""

    def __init__(self, connections: set[int]) -> None:
        self.sender = 0  # counts up with each new one
        self._connections = connections
        self._peer = b""
        self._stream = -1
        self._sequence = -1
        self._connection = -1
        self._silent_ns = 0

    def listened(self, round_ns: int) -> None:
        """A long round counts as a short one: while the engine worked, no sender could be heard."""
        self._silent_ns += min(round_ns, LONGEST_ROUND_NS)

    def follows(self, frame: Waiting, through_silence: bool) -> bool:
        stream = frame.header.stream
        if frame.peer != self._peer or stream != self._stream:
            connection = int(frame.message.get(zmq.SRCFD))
            # A descriptor that now carries another sender has been closed and reused.
            connected = self._connection != connection and self._is_connected()
            silent = self._silent_ns >= PATIENCE_NS
            # A sender that has made a new connection carries on its stream; 0 is that of any who name none.
            carries_on = stream == self._stream != 0 and frame.header.sequence > self._sequence
            if not (carries_on and (silent or not connected)):
                if connected and (through_silence or not silent):
                    return False
                self.sender += 1
            self._peer = frame.peer
            self._stream = stream
            self._connection = connection
        self._sequence = frame.header.sequence
        self._silent_ns = 0
        return True

    def _is_connected(self) -> bool:
        try:
            os.fstat(self._connection)  # the gate hears that it was closed only a moment later
        except OSError:
            return False
        return self._connection in self._connections
