"""The one import of onnxruntime."""

import functools
import importlib
import importlib.metadata
import platform
import re
from types import ModuleType

from edge import jetson
from firmware_bridge.errors import UserError

# Older releases count an Arm processor's cores wrongly when some are offline, and abort the process.
FIRST_SAFE = (1, 27)
OFFLINE_CORES = "onnxruntime before 1.27 aborts while cores are offline. Models and edge-build need it"


@functools.cache
def import_onnxruntime() -> ModuleType:
    """Call it where onnxruntime is used, never at the top of a module: GPU engines run without it."""
    if would_abort():
        raise offline_cores_error()
    return importlib.import_module("onnxruntime")


def would_abort() -> bool:
    """Also where none is installed yet, since JetPack 6's Python gets no release that is safe."""
    on_arm = jetson.release() or platform.machine() == "aarch64"
    if not (on_arm and jetson.has_offline_cores()):
        return False
    makers = importlib.metadata.packages_distributions().get("onnxruntime")  # or onnxruntime-gpu
    version = importlib.metadata.version(makers[0]) if makers else "0"
    return tuple(map(int, re.findall(r"\d+", version)[:2])) < FIRST_SAFE


def offline_cores_error() -> UserError:
    return UserError(f"{OFFLINE_CORES}. Switch all cores on: {cure_for_offline_cores()}")


def cure_for_offline_cores() -> str:
    top = jetson.top_power_mode()
    if top and top != jetson.power_mode():
        return top.command
    return "echo 1 | sudo tee /sys/devices/system/cpu/cpu*/online"
