"""From a model to the file that `edge-build` writes."""

import dataclasses
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, helper, version_converter

from edge.builders.fused.builder import FusedBuilder
from edge.builders.fused.launches import check_supported
from edge.builders.reference import reference_parts
from edge.builders.tensorrt.builder import build_plan, check_target
from edge.builders.tensorrt.half import to_half
from edge.builders.tensorrt.network import for_tensorrt
from edge.engines.cuda import Gpu, NoGpu, open_gpu
from edge.engines.fused import FusedEngine
from edge.engines.gpu import GpuEngine
from edge.engines.manifest import ENGINE, EngineFile, Manifest, sha256, size_name
from edge.engines.plan import PlanEngine
from edge.graph.edit import QUANTIZERS, load_model, without_quantization
from edge.graph.metadata import KEY, ModelInfo
from edge.graph.weights import has_float_form
from edge.models import NAMED, locate
from edge.timing import noise_frame, time_calls
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape, check_shape
from firmware_bridge.output import OutputKind, checked_output

ORIN = 87
FUSED_REFERENCE = (45, 70)  # several windows, and neither side a whole number of patches
LEAST_OPSET = 13  # that the nodes we add need
TIMING_SECONDS = 0.5


class Target(NamedTuple):
    sm: int
    gpu: Gpu | None  # this machine's, if it is the one built for
    why_no_gpu: str


def _is_trtexec_graph(path: Path) -> bool:
    """A model is not one, and may be the only copy of a training."""
    model = load_model(path)[0]
    return _has_fixed_size(model) and any(entry.key == KEY for entry in model.metadata_props)


def _has_fixed_size(model: ModelProto) -> bool:
    return any(side.dim_value for side in model.graph.input[0].type.tensor_type.shape.dim[1:])


OUTPUT_KINDS = {
    ".plan": ENGINE,
    ".fused": ENGINE,
    ".onnx": OutputKind("graph for trtexec", _is_trtexec_graph),
}


def build_engine(
    name: str,
    output: Path,
    shapes: list[Shape],
    precision: str | None,
    sm: int | None,
    replace: bool = False,
) -> str:
    """Returns what to tell the user."""
    source = locate(name)
    kind = output.suffix.lower()
    shapes = list(dict.fromkeys(shapes))
    if kind not in OUTPUT_KINDS:
        raise UserError(f"Name the output .plan (TensorRT), .fused or .onnx (trtexec), not {output.name}.")
    if kind == ".onnx" and len(shapes) > 1:
        raise UserError("An .onnx graph for trtexec has one frame size. Give --frame once.")
    for shape in shapes:
        check_shape(shape)
    model, info, precision = _load(source, precision)
    sizes = "frames of any size" if kind == ".fused" else f"{' and '.join(map(size_name, shapes))} frames"
    report = f"Wrote {output}: {info.id}, {precision}, for {sizes}."

    with checked_output(output, OUTPUT_KINDS[kind], [source, *NAMED.values()], replace) as draft:
        if kind == ".onnx":
            graph = to_half(for_tensorrt(model, info.steps, shapes[0]))
            stepless = dataclasses.replace(info, steps=[])  # their names are gone
            helper.set_model_props(graph, {KEY: stepless.to_json()})
            draft.write_bytes(graph.SerializeToString())
            return report
        target = _find_target(sm)
        if kind == ".fused":
            check_supported(info.steps, info.variant or name)
        elif target.gpu is None:
            check_target(target.sm, target.why_no_gpu)
        references = shapes if kind == ".plan" else [FUSED_REFERENCE]
        parts, tolerance = reference_parts(source, references, precision)
        hashed = sha256(source.read_bytes())
        manifest = Manifest(
            kind, info.to_json(), _origin(source), hashed, precision, target.sm, references, tolerance
        )
        file = EngineFile(output, manifest, parts)
        if kind == ".plan":
            file = build_plan(model, file, target.gpu)
        else:
            builder = FusedBuilder(model, file)
            file = builder.tune(shapes[0]) if target.gpu else builder.build()
        outcome = f"It is for SM {target.sm / 10}, and was not run or tuned. {target.why_no_gpu}"
        if target.gpu:
            file.manifest.gpu = target.gpu.name
            ms = _choose_memory(file, PlanEngine if kind == ".plan" else FusedEngine, shapes[0])
            file.manifest.frame_ms = ms
            speed = f"{ms:.3f} ms a {size_name(shapes[0])} frame, host to host"
            outcome = f"Checked on {target.gpu.name}: {speed}."
        file.write(draft)
    return f"{report}\n{outcome}"


def _find_target(sm: int | None) -> Target:
    try:
        gpu = open_gpu()
    except NoGpu as error:
        return Target(sm or ORIN, None, str(error))
    if sm and sm != gpu.sm:
        return Target(sm, None, f"This machine's GPU is {gpu.name}, not SM {sm / 10}.")
    return Target(gpu.sm, gpu, "")


def _origin(source: Path) -> str:
    """A shipped model goes by its name, which holds on every machine."""
    names = (name for name, path in NAMED.items() if path.exists() and source.samefile(path))
    return next(names, str(source.resolve()))


def _load(source: Path, precision: str | None) -> tuple[ModelProto, ModelInfo, str]:
    """The model in the precision asked for, or else in its own."""
    model, info = load_model(source)
    if _has_fixed_size(model):
        raise UserError(f"{source} is fixed to one frame size. Build from a model whose sizes are free.")
    if any(entry.domain == "" and entry.version < LEAST_OPSET for entry in model.opset_import):
        model = version_converter.convert_version(model, LEAST_OPSET)
    quantized = any(node.op_type in QUANTIZERS for node in model.graph.node)
    if precision == "int8" and not quantized:
        raise UserError(f"{source} has no INT8 scales. Use --precision fp16, or run luswin-quantize.")
    if precision == "fp16" and quantized:
        if not has_float_form(model):
            raise UserError(f"{source} stores its weights as integers. Build FP16 from the float model.")
        return without_quantization(model), dataclasses.replace(info, precision="float"), precision
    return model, info, "int8" if quantized else "fp16"


def _choose_memory(file: EngineFile, engine_class: Callable[[EngineFile], GpuEngine], shape: Shape) -> float:
    """Notes in the manifest whether mapped memory beats copying, and returns the better time."""
    frame = noise_frame(shape)
    clean = np.empty_like(frame)
    times = {}
    for mapped in (False, True):
        file.manifest.mapped = mapped
        with closing(engine_class(file)) as engine:
            engine.prepare(shape, np.dtype(np.uint16))  # which an engine that bands refuses
            engine.prepare(shape, frame.dtype)
            times[mapped] = time_calls(partial(engine.run, frame, clean), TIMING_SECONDS).p50_ms
    file.manifest.mapped = min(times, key=times.__getitem__)
    return min(times.values())
