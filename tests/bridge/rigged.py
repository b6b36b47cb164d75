"""Runs edge-run with an engine that misbehaves as told: rigged.py HOW EDGE_RUN OPTIONS..."""

import sys
import time

from edge.commands.run import main
from edge.denoiser import Live
from edge.engines import EngineFault

how, sys.argv = sys.argv[1], sys.argv[2:]
denoise = Live.__call__


def rigged(self, frame, *others):
    if how == "slow":
        time.sleep(0.02)
    elif frame.min() == 255 and how == "fault":
        raise EngineFault("The GPU reported an illegal address.")
    elif frame.min() == 255 and how == "stall":
        time.sleep(1.2)
    elif frame.min() == 255 and how == "memory":
        raise MemoryError
    elif frame.min() == 255 and how == "hang":
        print("hanging", flush=True)
        time.sleep(600)
    return denoise(self, frame, *others)


Live.__call__ = rigged
sys.exit(main())
