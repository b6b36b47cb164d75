"""The scanner's side: frames, scan files, readers, the simulator and the client."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from firmware_bridge.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(name)
    from firmware_bridge.client import Client  # late, so that --help answers at once

    return Client
