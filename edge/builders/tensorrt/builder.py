"""Building TensorRT plans, with TensorRT 10.3 to 11 or TensorRT-RTX."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from onnx import ModelProto

from edge.builders.tensorrt.half import to_half
from edge.builders.tensorrt.network import for_tensorrt
from edge.builders.tensorrt.pinning import pin_to_fp32, pixel_path
from edge.builders.tensorrt.pixel_ends import with_pixel_ends
from edge.engines.cuda import Gpu
from edge.engines.manifest import EngineFile, size_name
from edge.engines.plan import error_log, import_tensorrt, library_name
from firmware_bridge.console import progress
from firmware_bridge.errors import UserError

WORKSPACE_BYTES = 1 << 30  # the default is all of the GPU's memory, which on a Jetson is the system's


def build_plan(model: ModelProto, blank: EngineFile, gpu: Gpu | None) -> EngineFile:
    """`gpu` is this machine's, if it is the target. Without one, `check_target` must have passed."""
    trt: Any = import_tensorrt()
    manifest = blank.manifest
    parts = dict(blank.parts)
    log = error_log(trt)
    weakly_typed = hasattr(trt.BuilderFlag, "FP16") and not hasattr(trt, "ComputeCapability")
    with gpu.current() if gpu else nullcontext():
        for shape in progress(manifest.shapes, len(manifest.shapes), "Building", "plan"):
            fixed = for_tensorrt(model, blank.model.steps, shape)
            half = with_pixel_ends(to_half(fixed), shape)
            graph = with_pixel_ends(fixed, shape) if weakly_typed else half
            builder = trt.Builder(log)
            network, config = builder.create_network(0), builder.create_builder_config()
            parser = trt.OnnxParser(network, log)
            if not parser.parse(graph.SerializeToString()):
                raise _failure(blank, "; ".join(str(parser.get_error(i)) for i in range(parser.num_errors)))
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
            config.max_aux_streams = 0
            if weakly_typed:
                pin_to_fp32(trt, network, graph, pixel_path(half))
                config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
                config.set_flag(trt.BuilderFlag.FP16)
                if manifest.precision == "int8":
                    config.set_flag(trt.BuilderFlag.INT8)
            if gpu is None:
                config.num_compute_capabilities = 1
                config.set_compute_capability(getattr(trt.ComputeCapability, f"SM{manifest.sm}"), 0)
            plan = builder.build_serialized_network(network, config)
            if plan is None:
                raise _failure(blank, log.reasons())
            parts[f"{size_name(shape)}.plan"] = bytes(plan)
    return EngineFile(blank.path, replace(manifest, library=library_name(trt)), parts)


def check_target(sm: int, why_no_gpu: str) -> None:
    """Only TensorRT-RTX builds for a GPU that is not at hand."""
    trt = import_tensorrt()
    if not hasattr(trt, "ComputeCapability"):
        raise UserError(
            f"TensorRT builds a plan only on the GPU that will run it. {why_no_gpu} "
            "A .fused engine builds anywhere."
        )
    targets = [name[2:] for name in trt.ComputeCapability.__members__ if name.startswith("SM")]
    if str(sm) not in targets:
        raise UserError(
            f"{library_name(trt)} builds for --sm {', '.join(targets)}, not {sm}. For an Orin or an H100, "
            "build on it with the package tensorrt. To try a build here, add --sm 86."
        )


def _failure(file: EngineFile, reason: str) -> UserError:
    cure = "Run the .onnx model as it is."
    if file.manifest.precision == "int8":
        cure = f"Build it without INT8: {file.command(precision='fp16')}"
    return UserError(f"TensorRT could not build {file.manifest.source} ({reason}). {cure}")
