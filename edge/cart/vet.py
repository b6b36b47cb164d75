"""`python -m edge.cart.vet MODEL [PROFILE]` refuses what the service would, before engines are built."""

import sys

from edge.graph.edit import load_model
from edge.models import locate
from firmware_bridge.console import command
from firmware_bridge.profile import load_profile
from firmware_bridge.scale import check_window


@command
def main() -> None:
    _, info = load_model(locate(sys.argv[1]))
    for profile in filter(None, map(load_profile, sys.argv[2:])):
        check_window(profile.window_db, info.window_db)


if __name__ == "__main__":
    sys.exit(main())
