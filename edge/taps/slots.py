"""Nameless shared memory for frames, which goes when the last process that has it does."""

import ctypes
import mmap
import os
import resource
from bisect import bisect_left, insort

CAPACITY = 320 << 20  # only the part that a backlog has reached takes up memory
MOST_SLOTS = 2048
MFD_CLOEXEC = 1


def _memory_file() -> int:
    """Portable builds of Python, such as uv's, have no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"frames", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Slots:
    """A frame is copied once, however many borrow it."""

    def __init__(self) -> None:
        self.descriptor = _memory_file()
        os.fchmod(self.descriptor, 0o600)
        file_limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]  # covers shared memory too
        os.ftruncate(self.descriptor, CAPACITY if file_limit < 0 else min(CAPACITY, file_limit))
        self.memory = mmap.mmap(self.descriptor, 0)
        self._spans: list[tuple[int, int]] = []  # start and end of those in use, in order
        self._holders: dict[int, int] = {}

    def take(self, size: int) -> int | None:
        """The lowest free place, which is the likeliest to be in the cache; None if there is no room."""
        size = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        slot = 0
        for start, end in self._spans:
            if start - slot >= size:
                break
            slot = end
        if slot + size > len(self.memory) or len(self._spans) == MOST_SLOTS:
            return None
        insort(self._spans, (slot, slot + size))
        self._holders[slot] = 1
        return slot

    def hold(self, slot: int) -> None:
        self._holders[slot] += 1

    def release(self, slot: int) -> None:
        self._holders[slot] -= 1
        if not self._holders[slot]:
            del self._holders[slot], self._spans[bisect_left(self._spans, (slot, 0))]

    def close(self) -> None:
        os.close(self.descriptor)
