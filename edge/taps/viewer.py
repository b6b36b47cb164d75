"""Starts the viewer, on a port and with a token that are known before it is up."""

import os
import re
import secrets
import socket

from edge.taps.channel import Lender, Message
from firmware_bridge.errors import UserError

TOKEN_VARIABLE = "EDGE_VIEW_TOKEN"  # keeps the address across restarts


class ViewerTap:
    def __init__(self, port: int, facts: Message) -> None:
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
            settings = {**facts, "token": token, "listener": listener.fileno()}
            self.link = Lender("edge.viewer", settings, listener.fileno())

    def close(self) -> None:
        self.link.process.kill()  # it has nothing to save
        self.link.close(patience_s=1)
