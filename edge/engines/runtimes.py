"""The CPU runtimes. Each compiles a graph for one frame size."""

import functools
import platform
import sys
from collections.abc import Callable
from types import ModuleType

import numpy as np
from onnx import ModelProto, parser

from edge.ort import import_onnxruntime
from firmware_bridge.console import import_extra

Infer = Callable[[], np.ndarray]  # denoises what the buffer given to the runtime holds; reuses its result


@functools.cache
def _int8_sums_saturate() -> bool:
    """They do on x86 without VNNI. Only there do we ask for the exact kernels, which are slower."""
    onnxruntime = import_onnxruntime()
    model = parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 20]> '
        "sums (uint8[8,8] a, int8[8,8] b) => (int32[8,8] c) { c = MatMulInteger(a, b) }"
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    (sums,) = session.run(None, {"a": np.full((8, 8), 255, np.uint8), "b": np.full((8, 8), 127, np.int8)})
    return bool((sums != 8 * 255 * 127).any())


def with_onnxruntime(model: ModelProto, frames: np.ndarray, threads: int) -> Infer:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.x64quantprecision", str(int(_int8_sums_saturate())))
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the bridge
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    result, binding = np.empty_like(frames), session.io_binding()
    binding.bind_cpu_input("frames", frames)
    binding.bind_output(model.graph.output[0].name, "cpu", 0, np.float32, result.shape, result.ctypes.data)

    def infer() -> np.ndarray:
        session.run_with_iobinding(binding)
        return result

    return infer


def with_openvino(model: ModelProto, frames: np.ndarray, threads: int) -> Infer:
    openvino = import_openvino()
    core = openvino.Core()
    network = core.read_model(model.SerializeToString())
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_PRECISION_HINT": "f32",  # newer processors default to bfloat16, which bands 16-bit frames
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    result = np.empty(request.get_output_tensor().shape, np.float32)
    request.set_input_tensor(openvino.Tensor(frames, shared_memory=True))
    request.set_output_tensor(openvino.Tensor(result, shared_memory=True))

    def infer() -> np.ndarray:
        request.infer(share_outputs=True)
        return result

    return infer


def import_openvino() -> ModuleType:
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # or the import calls home
    return import_extra("openvino", "openvino")


RUNTIMES = {"onnxruntime": with_onnxruntime, "openvino": with_openvino}
FASTEST = "openvino" if platform.machine() in ("x86_64", "AMD64") else "onnxruntime"
