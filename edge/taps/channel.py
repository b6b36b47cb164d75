"""Messages between the frame loop and one process beside it. Neither end waits for the other.

The message that lends a slot of shared memory and the one that returns it travel on pipes, which also order
the two sides' memory accesses.
"""

import contextlib
import fcntl
import json
import mmap
import os
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edge.taps.lent import Lent, ServerFacts
from edge.taps.slots import Slots

Message = dict[str, Any]
HANDOVER = "EDGE_TAP"
PIPE_BYTES = 1 << 20  # the most that Linux gives by default; room for a message about every slot


def encode(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self.alive = True
        self.outbox = bytearray()
        self._inbox = bytearray()
        # Unbuffered and non-blocking, they answer None where they would have to wait.
        self._incoming = os.fdopen(incoming, "rb", 0)
        self._outgoing = os.fdopen(outgoing, "wb", 0)
        os.set_blocking(incoming, False)
        os.set_blocking(outgoing, False)

    def send(self, message: Message) -> None:
        self.outbox += encode(message)
        self._flush()

    def receive(self) -> list[Message]:
        self._flush()
        while data := self._incoming.read(1 << 16):
            self._inbox += data
        if data is not None:
            self.alive = False
        *lines, self._inbox = self._inbox.split(b"\n")
        return list(map(json.loads, lines))

    def _flush(self) -> None:
        if self.outbox:
            del self.outbox[: self._write(self.outbox)]

    def _write(self, data: bytes | bytearray) -> int:
        try:
            return self._outgoing.write(data) or 0
        except BrokenPipeError:
            return 0


class Borrower(Channel):
    """The end in the viewer or the recorder. Its owner must end once it is no longer `alive`."""

    def __init__(self) -> None:
        incoming, outgoing, memory, facts, self.settings = json.loads(os.environ[HANDOVER])
        super().__init__(incoming, outgoing)
        self.server = ServerFacts(**facts)
        self.memory = mmap.mmap(memory, 0, prot=mmap.PROT_READ)

    def give_back(self, frames: list[Lent]) -> None:
        if frames:
            self.send({"returned": [frame.slot for frame in frames]})


class Lender(Channel):
    """The end in the frame loop, which starts the other."""

    def __init__(
        self, module: str, slots: Slots, facts: ServerFacts, settings: Message, *shared: int
    ) -> None:
        incoming, their_outgoing = os.pipe()
        their_incoming, outgoing = os.pipe()
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(outgoing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        super().__init__(incoming, outgoing)
        theirs = their_incoming, their_outgoing, slots.descriptor
        handover = json.dumps([*theirs, asdict(facts), settings])  # not as arguments, which anyone can read
        self.process = subprocess.Popen(
            [sys.executable, "-m", module],
            cwd=Path(__file__).parents[2],  # -m imports from the working folder first
            env={**os.environ, HANDOVER: handover, "OPENBLAS_NUM_THREADS": "1"},
            pass_fds=(*theirs, *shared),
            start_new_session=True,  # Ctrl-C stops the server, and the server this
        )
        os.close(their_incoming)
        os.close(their_outgoing)
        self.lent: set[int] = set()
        self.lost = 0  # frames that it still had when it died
        self._slots = slots

    def lend(self, slot: int, message: bytes) -> bool:
        """False if the other end is gone or far behind.

        So short a message enters a pipe whole or not at all. Once there, it outlives this process.
        """
        if self.outbox or not self._write(message):
            return False
        self._slots.hold(slot)
        self.lent.add(slot)
        return True

    def receive(self) -> list[Message]:
        messages = super().receive()
        for message in messages:
            for slot in message.get("returned", ()):
                self.lent.remove(slot)
                self._slots.release(slot)
        while self.lent and not self.alive:
            self._slots.release(self.lent.pop())
            self.lost += 1
        return [message for message in messages if "returned" not in message]

    def close(self, patience_s: float) -> list[Message]:
        """Hand over what is left, hang up, and return what the other end says while it finishes."""
        messages = []
        give_up_at = time.monotonic() + patience_s
        with self._incoming, self._outgoing:
            while self.process.poll() is None and time.monotonic() < give_up_at:
                messages += self.receive()
                if not self.outbox:
                    self._outgoing.close()
                time.sleep(0.005)
            return messages + self.receive()
