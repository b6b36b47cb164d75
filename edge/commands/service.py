"""edge-run as the unit starts it: an engine that no restart can cure stops the service, with advice."""

import inspect
import sys

from edge.commands import run
from edge.engines import EngineFault
from edge.engines.cuda import NoGpu
from edge.engines.manifest import UnfitEngine
from edge.server import systemd
from firmware_bridge.console import command, print_error

EXIT_NO_RESTART = 78  # the unit's RestartPreventExitStatus


@command
def main() -> int | None:
    try:
        return inspect.unwrap(run.main)()
    except (UnfitEngine, NoGpu, EngineFault) as error:
        # For `systemctl status` and edge-doctor's report. Other errors may name a patient's folder.
        systemd.notify(f"STATUS={' '.join(str(error).split())}")
        if not isinstance(error, UnfitEngine):
            raise
        print_error(error)
        return EXIT_NO_RESTART


if __name__ == "__main__":
    sys.exit(main())
