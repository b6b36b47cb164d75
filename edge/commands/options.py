"""Options that several commands share."""

import argparse
from fractions import Fraction

RUNTIMES = ("onnxruntime", "openvino")


def add_engine_options(parser: argparse.ArgumentParser, several: bool = False) -> None:
    parser.add_argument(
        "--engine",
        metavar="FILE",
        action="append" if several else "store",
        help="an .onnx model, a .plan or .fused engine, 'shipped' (the default) or 'shipped-fast'"
        + ("; repeat it to compare" if several else ""),
    )
    parser.add_argument("--runtime", choices=RUNTIMES, help="what runs .onnx models (default: the fastest)")


def add_grain_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--grain",
        metavar="G",
        type=fraction,
        help="the share of speckle to keep: 0 is free of it, 1 is the input (default: the model's own 1/6)",
    )


def add_picture_options(parser: argparse.ArgumentParser) -> None:
    add_grain_option(parser)
    parser.add_argument(
        "--compound",
        metavar="N",
        type=int,
        default=1,
        help="first average N neighbouring frames, aligned and weighted by their likeness (default 1: off)",
    )


def fraction(text: str) -> float:
    """Such as 0.25 or 1/6."""
    try:
        return float(Fraction(text))
    except (ValueError, ArithmeticError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 0.25 or 1/6") from None
