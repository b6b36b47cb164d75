"""Starts the viewer, on a port and with a token that are known before it is up."""

import os
import re
import secrets
import socket
from pathlib import Path

from edge.taps.channel import Lender
from edge.taps.lent import ServerFacts
from edge.taps.slots import Slots
from firmware_bridge.errors import UserError

TOKEN_VARIABLE = "EDGE_VIEW_TOKEN"  # keeps the address across restarts
SHARE_BYTES = 64 << 20  # of the shared memory; the rest is the recorder's
MOST_FRAMES = 256


class ViewerTap:
    def __init__(self, port: int, slots: Slots, facts: ServerFacts, folder: Path | None) -> None:
        token = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(18)
        if not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
            raise UserError(
                f"{TOKEN_VARIABLE} needs 16 or more letters and digits. Unset it for a random one."
            )
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise UserError(
                f"The viewer cannot have port {port}: {error}. Give --view another, or 0 for any free one."
            ) from error
        with listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
            settings = {
                "token": token,
                "listener": listener.fileno(),
                "folder": folder and str(folder.resolve()),
            }
            self.link = Lender("edge.viewer", slots, facts, settings, listener.fileno())

    def has_room(self, size: int) -> bool:
        return (
            self.link.alive and len(self.link.lent) * size < SHARE_BYTES and len(self.link.lent) < MOST_FRAMES
        )

    def close(self) -> None:
        self.link.process.kill()  # it has nothing to save
        self.link.close(patience_s=1)
