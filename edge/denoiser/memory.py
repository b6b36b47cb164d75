"""Running out of memory refuses a frame, and no more."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from firmware_bridge.errors import UserError

# OpenCV and the CPU runtimes raise their general errors when memory runs out, and only the text tells.
NO_MEMORY = re.compile(r"bad.alloc|(failed to|unable to|cannot|can't) alloc", re.IGNORECASE)


class OutOfMemory(UserError, MemoryError):
    """These frames are refused. Smaller ones can still be denoised."""


@contextmanager
def refused_without_memory(shape: tuple[int, ...]) -> Iterator[None]:
    try:
        yield
    except OSError:  # such as an engine's fault, which must end the process
        raise
    except Exception as error:
        if not (isinstance(error, MemoryError) or NO_MEMORY.search(str(error))):
            raise
        size = "x".join(map(str, shape))
        raise OutOfMemory(f"There is no memory for {size} pixels. Give fewer, or free some memory.") from None
