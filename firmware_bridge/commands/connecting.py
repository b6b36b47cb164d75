"""The options by which a command reaches a running server."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from firmware_bridge.console import positive
from firmware_bridge.defaults import DEFAULT_ADDRESS, DEFAULT_TIMEOUT_S

if TYPE_CHECKING:
    from firmware_bridge.client import Client


def add_server_options(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    parser.add_argument(
        "--to", metavar="ADDR", default=default, help=f"a running edge-run, such as {DEFAULT_ADDRESS}"
    )
    parser.add_argument("--keys", type=Path, metavar="DIR", help="this client's folder from probe-keys")
    parser.add_argument(
        "--timeout",
        type=positive(float),
        default=DEFAULT_TIMEOUT_S,
        metavar="S",
        help="seconds of silence after which the server counts as gone (default %(default)g)",
    )


def connect(
    args: argparse.Namespace, flags: int = 0, pixel_um: tuple[float, float] | None = None
) -> "Client":
    from firmware_bridge.client import Client

    return Client(args.to, args.timeout, args.keys, flags, pixel_um)
