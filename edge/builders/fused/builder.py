"""Building a fused engine, and tuning it on the GPU at hand."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

import numpy as np
from onnx import ModelProto

from edge.builders.fused.launches import Planner
from edge.engines.fused import FusedEngine
from edge.engines.gpu import PIXEL_TYPES
from edge.engines.manifest import EngineFile
from edge.engines.program import Launch
from edge.graph.shape import part_for
from edge.graph.weights import Weights, table_names
from firmware_bridge.console import import_extra, progress
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape

TARGETS = (80, 86, 87, 89, 90, 100, 120)
TUNING_SECONDS = 0.1  # for each setting of each kernel


class FusedBuilder:
    def __init__(self, model: ModelProto, blank: EngineFile) -> None:
        self._triton = import_extra("triton", "fused")
        from edge.builders.fused.compiler import settings_for

        sm, steps = blank.manifest.sm, blank.model.steps
        if sm not in TARGETS:
            raise UserError(
                f"A .fused engine needs --sm {', '.join(map(str, TARGETS))}, not {sm}. A Jetson Orin is 87. "
                "For another GPU build a .plan."
            )
        with np.errstate(over="ignore"):
            planner = Planner(Weights(model), steps)
        if not all(np.isfinite(array).all() for array in planner.arrays.values()):
            raise UserError(
                f"{blank.manifest.source} has weights too large for half precision. Run it as .onnx."
            )
        self._blank = blank
        self._calls = {dtype.name: planner.calls(dtype) for dtype in PIXEL_TYPES}
        self._kernels = {call.kernel: call for calls in self._calls.values() for call in calls}
        self._settings = {name: settings_for(call, sm) for name, call in self._kernels.items()}
        self._weights = {name: array.tobytes() for name, array in planner.arrays.items()}
        self._geometry = part_for(model, table_names(steps)).SerializeToString()

    def build(self, choices: Mapping[str, int] | None = None) -> EngineFile:
        """`choices` picks the settings of some kernels, by their place in `settings_for`."""
        from edge.builders.fused.compiler import compile_call

        blank, kernels = self._blank, {}
        parts = blank.parts | self._weights | {"geometry.onnx": self._geometry}
        for name, call in progress(self._kernels.items(), len(self._kernels), "Compiling", "kernel"):
            settings = self._settings[name][(choices or {}).get(name, 0)]
            kernels[name], parts[f"{name}.cubin"] = compile_call(call, settings, blank.manifest.sm)
        launches = {
            dtype: [Launch(call.kernel, list(call.arguments), call.grid) for call in calls]
            for dtype, calls in self._calls.items()
        }
        program = {"kernels": kernels, "launches": launches, "weights": list(self._weights)}
        library = f"triton {self._triton.__version__}"
        return EngineFile(blank.path, replace(blank.manifest, library=library, program=program), parts)

    def tune(self, shape: Shape) -> EngineFile:
        """Times each kernel under each of its settings, in engines that have reproduced their reference."""
        times: dict[str, list[float]] = {call.kernel: [] for call in self._calls["uint8"]}
        for turn in range(max(map(len, self._settings.values()))):
            choices = {name: turn for name in times if turn < len(self._settings[name])}
            with closing(FusedEngine(self.build(choices))) as engine:
                for name in choices:
                    times[name].append(engine.gpu_ms(shape, only=name, seconds=TUNING_SECONDS))
        best = {name: int(np.argmin(found)) for name, found in times.items()}
        return self.build(
            {name: best.get(name, best.get(f"{call.entry}_uint8", 0)) for name, call in self._kernels.items()}
        )
