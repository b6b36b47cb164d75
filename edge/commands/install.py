"""deploy/install.sh"""

import argparse
import re

from edge.cart.choices import NONE
from edge.cart.install import install
from edge.cart.trials import GPU_ENGINES
from firmware_bridge.console import command, frame_size


@command
def main() -> None:
    parser = argparse.ArgumentParser(
        prog="sudo deploy/install.sh",
        description="Install or upgrade the denoiser as a service. Every earlier choice, the keys, the "
        "viewer's token and the recordings are kept.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--model", metavar="FILE", help="your .onnx model, 'shipped' (the default) or 'shipped-fast'")
    add("--profile", metavar="FILE", help=f"what the probe's pixel values mean; or '{NONE}'")
    add(
        "--engine",
        choices=("fastest", *GPU_ENGINES, "cpu"),
        help="the fastest GPU engine that passes (the default), a TensorRT plan, the fused kernels, "
        "or the CPU, which also installs off a Jetson",
    )
    add("--frame", type=_frame, action="append", metavar="300x600", help="depth x A-lines; may be repeated")
    add(
        "--bind",
        type=_address,
        metavar="tcp://IP:PORT",
        help=f"listen for a probe on another machine, with CURVE keys; or '{NONE}', for loopback only",
    )
    add("--record", action=argparse.BooleanOptionalAction, help="let the viewer start recordings")
    add("--offline", action="store_true", help="keep the installed packages, and build the engines again")
    install(parser.parse_args())


def _frame(text: str) -> str:
    return "{}x{}".format(*frame_size(text))


def _address(text: str) -> str:
    if text != NONE and not re.fullmatch(r"tcp://[\w.*-]+:\d+", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"write it like tcp://192.168.7.1:5555, not {text!r}")
    return text
