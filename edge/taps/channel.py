"""Messages and frames between the frame loop and one process beside it. Neither end waits for the other.

Pixels lie in nameless shared memory, which goes when both processes do. The message that lends a slot and
the one that returns it travel on a socket pair, which also orders the two sides' memory accesses.
"""

import contextlib
import json
import mmap
import os
import resource
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from firmware_bridge.source import ScanInfo
from firmware_bridge.wire import Flag, Header

Message = dict[str, Any]
HANDOVER = "EDGE_TAP"
CAPACITY = 256 << 20  # two of the largest frames; only the part that a backlog has reached takes up memory
MAX_LENT = 8192


class Channel:
    def __init__(self, channel: socket.socket, memory: int) -> None:
        self.channel, self.alive = channel, True
        self._memory = mmap.mmap(memory, 0)
        self._inbox, self.outbox = bytearray(), bytearray()
        channel.setblocking(False)

    def send(self, message: Message) -> None:
        self.outbox += json.dumps(message).encode() + b"\n"
        self._flush()

    def receive(self) -> list[Message]:
        self._flush()
        with contextlib.suppress(BlockingIOError):
            with contextlib.suppress(ConnectionError):
                while data := self.channel.recv(1 << 16):
                    self._inbox += data
            self.alive = False
        *lines, self._inbox = self._inbox.split(b"\n")
        return list(map(json.loads, lines))

    def pixels(self, frame: Message) -> np.ndarray:
        """A lent frame's raw and denoised picture, which are the borrower's until it returns them."""
        step = -1 if frame["column_major"] else 1  # kept as it came: transposing is the borrower's work
        pair = np.ndarray((2, *frame["shape"][::step]), frame["dtype"], self._memory, frame["slot"])
        return pair.swapaxes(1, 2) if frame["column_major"] else pair

    def _flush(self) -> None:
        if self.outbox:
            with contextlib.suppress(BlockingIOError, ConnectionError):
                del self.outbox[: self.channel.send(self.outbox, socket.MSG_NOSIGNAL)]


class Borrower(Channel):
    """The end in the viewer or the recorder. Its owner must end once it is no longer `alive`."""

    def __init__(self) -> None:
        channel, memory, self.settings = json.loads(os.environ[HANDOVER])
        super().__init__(socket.socket(fileno=channel), memory)

    def give_back(self, frames: list[Message]) -> None:
        self.send({"returned": [frame["slot"] for frame in frames]})


class Lender(Channel):
    """The end in the frame loop, which starts the other. It reuses the slots that were returned last."""

    def __init__(self, module: str, settings: Message, *descriptors: int) -> None:
        ours, theirs = socket.socketpair()
        memory = os.memfd_create(module)
        os.fchmod(memory, 0o600)
        file_limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]  # covers shared memory too
        os.ftruncate(memory, CAPACITY if file_limit < 0 else min(CAPACITY, file_limit))
        super().__init__(ours, memory)
        handover = json.dumps([theirs.fileno(), memory, settings])  # not as arguments, which anyone can read
        self.process = subprocess.Popen(
            [sys.executable, "-m", module],
            cwd=Path(__file__).parents[2],  # -m imports from the working folder first
            env={**os.environ, HANDOVER: handover, "OPENBLAS_NUM_THREADS": "1"},
            pass_fds=(theirs.fileno(), memory, *descriptors),
            start_new_session=True,  # Ctrl-C stops the server, and the server this
        )
        theirs.close()
        os.close(memory)
        self.lent: dict[int, int] = {}  # slot: size
        self._free: list[int] = []
        self._size = self._top = 0

    def lend(self, frame: Message, raw: np.ndarray, clean: np.ndarray | None) -> bool:
        """False if the other end is gone, or too far behind to take it."""
        size = -(-2 * raw.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        if size != self._size or not self.lent:
            self._size, self._free = size, []
            self._top = max((slot + length for slot, length in self.lent.items()), default=0)
        if not self._free and self._top + size <= len(self._memory) and len(self.lent) < MAX_LENT:
            self._free.append(self._top)
            self._top += size
        if not (self._free and self.alive):
            return False
        layout = {"shape": raw.shape, "dtype": raw.dtype.str, "column_major": raw.flags.f_contiguous}
        frame = {**frame, **layout, "slot": self._free.pop()}
        self.lent[frame["slot"]] = size
        pair = self.pixels(frame)
        pair[0] = raw
        if clean is not None:
            pair[1] = clean
        self.send({"frame": frame})
        return True

    def receive(self) -> list[Message]:
        messages = super().receive()
        for message in messages:
            for slot in message.get("returned", ()):
                if self.lent.pop(slot) == self._size:
                    self._free.append(slot)
        return [message for message in messages if "returned" not in message]

    def close(self, patience_s: float) -> list[Message]:
        """Hand over what is left, hang up, and return what the other end says while it finishes."""
        messages, give_up_at = [], time.monotonic() + patience_s
        with self.channel:
            while self.process.poll() is None and time.monotonic() < give_up_at:
                if not self.outbox:
                    self.channel.shutdown(socket.SHUT_WR)
                messages += self.receive()
                time.sleep(0.005)
            return messages + self.receive()


def describe(frame: Message, settings: Message) -> tuple[Header, ScanInfo]:
    """A lent frame's header, and what is known of it from that and from the server's scanner profile."""
    header, server = Header(*frame["header"]), settings["info"]
    window_db, pixel_um = server["window_db"], header.pixel_um or server["pixel_um"]
    return header, ScanInfo(
        window_db=window_db and tuple(window_db),
        pixel_um=pixel_um and tuple(pixel_um),
        profiled=bool(server["profiled"] or header.flags & Flag.PROFILED),
        simulated=bool(header.flags & Flag.SIMULATED),
    )
