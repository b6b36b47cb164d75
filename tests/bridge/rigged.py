"""Runs edge-run with an engine that misbehaves as told: rigged.py HOW EDGE_RUN OPTIONS..."""

import sys
import time

import cv2

from edge.commands.run import main
from edge.denoiser import Live
from edge.engines import EngineFault
from edge.server import warming

how, sys.argv = sys.argv[1], sys.argv[2:]
denoise, start = Live.__call__, Live.start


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


def told(*arguments):
    print("side by side", flush=True)
    return start(*arguments)


Live.__call__ = rigged
if how == "pairs":  # whatever this machine's speed and cores
    warming.gains_side_by_side = lambda *_: True
    cv2.getNumberOfCPUs = lambda: 2
    Live.start = told
sys.exit(main())
