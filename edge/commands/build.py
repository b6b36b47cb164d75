"""edge-build"""

import argparse
from pathlib import Path

from firmware_bridge.commands.options import add_replace_option
from firmware_bridge.console import command, frame_size, positive


@command
def main() -> None:
    parser = argparse.ArgumentParser(description="Build a GPU engine from a model.")
    parser.add_argument("model", metavar="MODEL", help="an .onnx model, 'shipped' or 'shipped-fast'")
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        required=True,
        help="a .fused engine (LUSwin only), a TensorRT .plan, or an FP16 .onnx graph for trtexec",
    )
    parser.add_argument(
        "--frame",
        metavar="300x600",
        type=frame_size,
        action="append",
        help="depth x A-lines; repeat it for a .plan of several sizes. "
        "A .fused engine takes any size, and is tuned for the first",
    )
    parser.add_argument(
        "--precision", choices=("int8", "fp16"), help="default: int8 if the model is quantized"
    )
    parser.add_argument(
        "--sm",
        metavar="87",
        type=positive(int),
        help="the GPU to build for (default: this machine's, else the Orin's 87)",
    )
    add_replace_option(parser)
    args = parser.parse_args()

    from edge.builders.engine import build_engine
    from firmware_bridge.frames import PROBE_SHAPE

    shapes = args.frame or [PROBE_SHAPE]
    print(build_engine(args.model, args.output, shapes, args.precision, args.sm, args.replace))
