"""Network addresses as users type them."""

import re

from firmware_bridge.errors import UserError


def host_and_port(address: str, scheme: str = "tcp") -> tuple[str, int]:
    parts = re.fullmatch(rf"(?:{scheme}://)?([\w.*-]+):(\d{{1,5}}|\*)/?", address.strip(), re.I | re.A)
    port = int(parts[2].replace("*", "0")) if parts else -1
    if not parts or port > 65535:
        raise UserError(
            f"{address!r} is not an address. Write {scheme}://HOST:PORT, with an IPv4 host or a name."
        )
    return parts[1], port


def endpoint(address: str) -> str:
    """The same address as ZeroMQ wants it."""
    return address if address.startswith("ipc://") else "tcp://{}:{}".format(*host_and_port(address))
