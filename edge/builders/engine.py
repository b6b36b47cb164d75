"""From a model to the file that `edge-build` writes."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from onnx import ModelProto, helper, version_converter

from edge.builders.fused.builder import FusedBuilder
from edge.builders.fused.launches import check_supported
from edge.builders.reference import reference_parts
from edge.builders.tensorrt.builder import build_plan
from edge.builders.tensorrt.half import to_half
from edge.builders.tensorrt.network import for_tensorrt
from edge.engines.cuda import find_gpu
from edge.engines.fused import FusedEngine
from edge.engines.gpu import GpuEngine
from edge.engines.manifest import EngineFile, Manifest, sha256, size_name
from edge.engines.plan import PlanEngine
from edge.graph.edit import QUANTIZERS, load_model, without_quantization
from edge.graph.metadata import KEY, ModelInfo
from edge.graph.weights import has_float_form
from edge.models import SHIPPED, locate
from edge.timing import noise_frame, time_calls
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape, check_shape
from firmware_bridge.output import atomic_output, refuse_to_replace

ORIN = 87
FUSED_REFERENCE = (45, 70)  # several windows, and neither side a whole number of patches
LEAST_OPSET = 13  # that the nodes we add need
TIMING_SECONDS = 0.5


def build_engine(name: str, output: Path, shapes: list[Shape], precision: str | None, sm: int | None) -> str:
    """Returns what to tell the user."""
    source, kind, shapes = locate(name), output.suffix.lower(), list(dict.fromkeys(shapes))
    if kind not in (".plan", ".fused", ".onnx"):
        raise UserError(f"Name the output .plan (TensorRT), .fused or .onnx (trtexec), not {output.name}.")
    if kind == ".onnx" and len(shapes) > 1:
        raise UserError("An .onnx graph for trtexec has one frame size. Give --frame once.")
    for shape in shapes:
        check_shape(shape)
    refuse_to_replace(output, [source, SHIPPED])
    model, info, precision = _load(source, precision)
    sizes = "frames of any size" if kind == ".fused" else f"{' and '.join(map(size_name, shapes))} frames"
    report = f"Wrote {output}: {info.id}, {precision}, for {sizes}."

    with atomic_output(output) as draft:
        if kind == ".onnx":
            graph = to_half(for_tensorrt(model, info.steps, shapes[0]))
            helper.set_model_props(graph, {KEY: replace(info, steps=[]).to_json()})  # their names are gone
            draft.write_bytes(graph.SerializeToString())
            return report
        if kind == ".fused":
            check_supported(info.steps, info.variant or name)
        gpu = find_gpu()
        sm = sm or (gpu.sm if gpu else ORIN)
        gpu = gpu if gpu and gpu.sm == sm else None
        references = shapes if kind == ".plan" else [FUSED_REFERENCE]
        parts, tolerance = reference_parts(source, references, precision)
        origin = "shipped" if source.samefile(SHIPPED) else str(source.resolve())
        hashed = sha256(source.read_bytes())
        manifest = Manifest(kind, info.to_json(), origin, hashed, precision, sm, references, tolerance)
        file = EngineFile(output, manifest, parts)
        if kind == ".plan":
            file = build_plan(model, file, gpu)
        else:
            builder = FusedBuilder(model, file)
            file = builder.tune(shapes[0]) if gpu else builder.build()
        outcome = f"It is for SM {sm / 10}. No such GPU is usable here, so it was not run or tuned."
        if gpu:
            file.manifest.gpu = gpu.name
            ms = _choose_memory(file, PlanEngine if kind == ".plan" else FusedEngine, shapes[0])
            outcome = f"Checked on {gpu.name}: {ms:.3f} ms a {size_name(shapes[0])} frame, host to host."
        file.write(draft)
    return f"{report}\n{outcome}"


def _load(source: Path, precision: str | None) -> tuple[ModelProto, ModelInfo, str]:
    """The model in the precision asked for, or else in its own."""
    model, info = load_model(source)
    if any(side.dim_value for side in model.graph.input[0].type.tensor_type.shape.dim[1:]):
        raise UserError(f"{source} is fixed to one frame size. Build from a model whose sizes are free.")
    if any(entry.domain == "" and entry.version < LEAST_OPSET for entry in model.opset_import):
        model = version_converter.convert_version(model, LEAST_OPSET)
    quantized = any(node.op_type in QUANTIZERS for node in model.graph.node)
    if precision == "int8" and not quantized:
        raise UserError(f"{source} has no INT8 scales. Use --precision fp16, or run luswin-quantize.")
    if precision == "fp16" and quantized:
        if not has_float_form(model):
            raise UserError(f"{source} stores its weights as integers. Build FP16 from the float model.")
        return without_quantization(model), replace(info, precision="float"), precision
    return model, info, "int8" if quantized else "fp16"


def _choose_memory(file: EngineFile, engine_class: Callable[[EngineFile], GpuEngine], shape: Shape) -> float:
    """Notes in the manifest whether mapped memory beats copying, and returns the better time."""
    frame, times = noise_frame(shape), {}
    clean = np.empty_like(frame)
    for file.manifest.mapped in (False, True):
        with closing(engine_class(file)) as engine:
            engine.prepare(shape, frame.dtype)
            times[file.manifest.mapped] = time_calls(partial(engine.run, frame, clean), TIMING_SECONDS).p50_ms
    file.manifest.mapped = min(times, key=times.__getitem__)
    return min(times.values())
