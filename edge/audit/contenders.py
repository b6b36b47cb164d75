"""Engines under audit, in this process or behind an address, each with its float reference."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto

from edge.denoiser import Denoiser
from edge.grain import MODEL_GRAIN
from edge.graph.edit import load_model
from edge.graph.metadata import ModelInfo
from edge.models import SHIPPED, locate
from firmware_bridge.client import Client
from firmware_bridge.errors import UserError
from firmware_bridge.frames import check_frame, from_unit, to_unit
from firmware_bridge.wire import Flag


@dataclass
class Contender:
    name: str
    model: ModelInfo
    engine: str
    device: str
    grain: float  # as set, which need not be what it keeps
    run: Callable[[np.ndarray], np.ndarray]
    reference: "Contender | None" = None

    def denoise(self, picture: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """From 0..1 to 0..1, by way of the scanner's own pixel type, as in service."""
        clean = self.run(picture if dtype.kind == "f" else from_unit(picture, dtype))
        check_frame(clean, f"The output of {self.name}")
        return to_unit(clean)


def open_contenders(
    stack: ExitStack,
    engines: Sequence[str],
    runtime: str | None,
    grain: float | None,
    reference: str | None,
    keys: Path | None,
) -> list[Contender]:
    engines = list(dict.fromkeys(engines))
    files = [Path(engine).name for engine in engines]
    contenders = [
        _served(engine, stack.enter_context(Client(engine, keys=keys, flags=Flag.TEST | Flag.PROFILED)))
        if "://" in engine
        else _local(
            file if files.count(file) == 1 else engine,
            stack.enter_context(Denoiser(engine, runtime, grain=grain)),
        )
        for engine, file in zip(engines, files, strict=True)
    ]
    if reference and locate(reference).suffix.lower() != ".onnx":
        raise UserError(f"--reference takes the .onnx model that an engine was built from, not {reference}.")
    named = [locate(name) for name in (reference, *engines) if name and "://" not in name]
    for path in dict.fromkeys(path for path in (*named, SHIPPED) if path.suffix.lower() == ".onnx"):
        graph, model = load_model(path)
        running = [each for each in contenders if each.model.id == model.id]
        if reference and path == named[0] and not running:
            raise UserError(f"--reference is model {model.id}, which no engine runs. Give their model.")
        waiting = [each for each in running if not each.reference]
        for contender in waiting if _holds_float_model(graph, model) else ():
            exact = Denoiser(path, float_reference=True, grain=contender.grain)
            contender.reference = _local(path.name, stack.enter_context(exact))
    return contenders


def _holds_float_model(graph: ModelProto, model: ModelInfo) -> bool:
    """Ours keep float weights behind Q and DQ; a quantized foreign model has none to go back to."""
    if any(tensor.data_type == TensorProto.FLOAT16 for tensor in graph.graph.initializer):
        return False
    return bool(model.variant) or not any("quantize" in node.op_type.lower() for node in graph.graph.node)


def _local(name: str, denoiser: Denoiser) -> Contender:
    return Contender(name, denoiser.model, denoiser.engine_name, denoiser.device, denoiser.grain, denoiser)


def _served(address: str, client: Client) -> Contender:
    server = client.describe()
    model, grain = ModelInfo(**server["model"]), server.get("grain", MODEL_GRAIN)
    return Contender(address, model, server["engine"], server["device"], grain, client.denoise)
