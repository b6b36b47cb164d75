"""Notices a fork, which copies an object without the threads that serve it."""

import os

from firmware_bridge.errors import UserError


class HomeProcess:
    """The process in which something was made. A forked copy of that thing would wait for ever."""

    def __init__(self, thing: str) -> None:
        self._thing = thing
        self._pid = os.getpid()

    @property
    def is_current(self) -> bool:
        """False in a forked child, which must not close what its parent still uses."""
        return os.getpid() == self._pid

    def check(self) -> None:
        if not self.is_current:
            raise UserError(
                f"This {self._thing} was made before the process forked, and its threads stayed with the "
                f"parent. Make a {self._thing} in each worker, or start workers with "
                'multiprocessing.get_context("spawn").'
            )
