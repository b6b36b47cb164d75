"""probe-keys"""

import argparse
import shlex
from pathlib import Path

from firmware_bridge.console import command


@command
def main() -> None:
    parser = argparse.ArgumentParser(
        description="Make the CURVE keys that encrypt frames on a network. Run it again for more clients."
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the keys go")
    parser.add_argument(
        "clients", nargs="*", default=["probe"], metavar="CLIENT", help="names (default: probe)"
    )
    args = parser.parse_args()
    from firmware_bridge.client.keys import SERVER, make_keys

    make_keys(args.folder, args.clients)
    print(f"On the cart:  edge-run --bind tcp://0.0.0.0:5555 --keys {shlex.quote(str(args.folder / SERVER))}")
    for name in args.clients:
        print(f"Move {args.folder / name} to that client's machine, and there:")
        print(f"              probe-send simulator --to tcp://CART:5555 --keys {name}")
