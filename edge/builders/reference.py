"""The simulated frames, with onnxruntime's results, that an engine must reproduce when it is opened."""

import tempfile
from pathlib import Path

import numpy as np

from edge.denoiser import Denoiser
from edge.engines.gpu import grey_level_error
from edge.engines.manifest import size_name
from edge.graph.edit import load_model, without_quantization
from edge.graph.weights import has_float_form
from firmware_bridge.frames import PROBE_SHAPE, Shape, from_unit, to_unit
from firmware_bridge.simulator import SimulatedSkin

LEAST_TOLERANCE = 0.75  # grey levels RMS, of which rounding to bytes takes 0.29
RUNTIME = "onnxruntime"  # on every machine, so that a reference does not depend on where it was made


def reference_parts(source: Path, shapes: list[Shape], precision: str) -> tuple[dict[str, bytes], float]:
    """Also how far an engine may stray: FP16 tips some INT8 roundings, which errs about as much as INT8."""
    model = load_model(source)[0]
    tolerance = LEAST_TOLERANCE
    parts: dict[str, bytes] = {}
    with tempfile.NamedTemporaryFile(suffix=".onnx") as unrounded:
        unrounded.write((without_quantization(model) if has_float_form(model) else model).SerializeToString())
        unrounded.flush()
        for shape in shapes:
            piece = (min(shape[0], PROBE_SHAPE[0]), min(shape[1], PROBE_SHAPE[1]))  # simulating is slow
            skin = SimulatedSkin(piece).scan(repeats=1).repeats[0]
            frame = from_unit(
                np.pad(skin, [(0, more) for more in np.subtract(shape, skin.shape)], "wrap"), "u1"
            )
            with Denoiser(unrounded.name, RUNTIME, float_reference=True) as exact:
                clean = exact(to_unit(frame))
            if precision == "int8":
                with Denoiser(source, RUNTIME) as stored:
                    rounded = stored(to_unit(frame))
                tolerance = max(tolerance, 2 * grey_level_error(rounded, clean))
                clean = rounded
            parts |= {
                f"{size_name(shape)}.frame": frame.tobytes(),
                f"{size_name(shape)}.clean": clean.tobytes(),
            }
    return parts, tolerance
