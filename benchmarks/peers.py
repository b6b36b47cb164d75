"""Our engines beside stock runtimes, on our own model and on the textbook C-32, in one run.

python -m benchmarks.peers
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

from benchmarks.textbook_luswin import TextbookLUSwin
from edge import Denoiser
from edge.builders.engine import build_engine
from edge.engines.cpu import processor_name
from edge.engines.fused import FusedEngine
from edge.engines.runtimes import RUNTIMES, import_openvino
from edge.graph.edit import load_model
from edge.models import NAMED
from edge.ort import import_onnxruntime
from edge.timing import time_calls
from firmware_bridge.frames import PROBE_SHAPE, from_unit
from firmware_bridge.simulator import SimulatedSkin
from trainer.checkpoint import load_checkpoint
from trainer.hardware import has_bfloat16
from trainer.networks.geometry import tables

TEXTBOOK, OURS, OURS_FLOAT = "textbook C-32", "shipped, INT8", "shipped, float"
FRAME = SimulatedSkin().scan(repeats=1).repeats
PIXELS = from_unit(FRAME[0], np.uint8)
Row = tuple[str, str, Callable[[], float]]  # model, what runs it, and a measure of its milliseconds


def timed(call: Callable[[], object]) -> Callable[[], float]:
    call()
    return lambda: time_calls(call, seconds=0.5).p50_ms


def torch_models(device: str, dtype: torch.dtype) -> Iterator[tuple[str, Callable[[], torch.Tensor]]]:
    """Masks and tables are made beforehand, which favours the peer."""
    frames = torch.tensor(FRAME).to(device, dtype)
    textbook = TextbookLUSwin("c32").eval().to(device, dtype)
    textbook(frames[None])
    yield TEXTBOOK, partial(torch.compile(textbook), frames[None])
    ours = load_checkpoint("shipped").network.eval().to(device, dtype)
    index = tables(*PROBE_SHAPE, ours.config.levels, frames.device)
    yield OURS_FLOAT, partial(torch.compile(ours.denoise), frames, index)


def cpu_rows(stack: ExitStack) -> Iterator[Row]:
    onnxruntime = import_onnxruntime()
    textbook, frames = TextbookLUSwin("c32").eval(), torch.tensor(FRAME[None])
    textbook(frames)
    exported = torch.onnx.export(textbook, (frames,), input_names=["frames"], opset_version=20, verbose=False)
    graphs = {TEXTBOOK: exported.model_proto} | {name: load_model(path)[0] for name, path in NAMED.items()}
    core = import_openvino().Core()
    for model, graph in graphs.items():
        feed = {"frames": FRAME[None] if model == TEXTBOOK else FRAME}
        session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
        yield model, "stock onnxruntime", timed(partial(session.run, None, feed))
        network = core.read_model(graph.SerializeToString())
        network.reshape(list(feed["frames"].shape))
        request = core.compile_model(network, "CPU").create_infer_request()
        yield model, "stock OpenVINO", timed(partial(request.infer, feed))
    dtype = torch.bfloat16 if has_bfloat16("cpu") else torch.float32
    model, call = next(torch_models("cpu", dtype))
    yield model, f"torch.compile, {str(dtype).removeprefix('torch.')}", timed(call)
    for name, runtime in product(NAMED, RUNTIMES):
        denoise = stack.enter_context(Denoiser(name, runtime))
        yield name, f"`Denoiser` in {runtime}", timed(partial(denoise, PIXELS))


def gpu_rows(stack: ExitStack) -> Iterator[Row]:
    replays = 20  # to each wait, so that the figure is the GPU's time and not the host's

    def replay(graph: torch.cuda.CUDAGraph, _tensors: object) -> None:
        for _ in range(replays):
            graph.replay()
        torch.cuda.synchronize()

    for model, call in torch_models("cuda", torch.float16):
        for _ in range(3):
            call()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            call()
        measure = timed(partial(replay, graph, call))
        yield model, "torch.compile, CUDA graph, FP16: GPU time", lambda measure=measure: measure() / replays
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    for model, precision in ((OURS, "int8"), (OURS_FLOAT, "fp16")):
        build_engine("shipped", path := folder / f"{precision}.fused", [PROBE_SHAPE], precision, None)
        engine = stack.enter_context(closing(FusedEngine(path)))
        yield model, "fused: GPU time", engine.gpu_ms
        yield model, "fused: GPU time, saturated", partial(engine.gpu_ms, saturated=True)
        yield model, "fused: host to host", timed(partial(stack.enter_context(Denoiser(path)), PIXELS))


def print_table(device: str, rows: list[Row], rounds: int) -> None:
    # Taking turns spreads any drift of the machine over all rows.
    turns = [[measure() for _, _, measure in rows] for _ in range(rounds)]
    times_ms = [statistics.median(column) for column in zip(*turns, strict=True)]
    textbook = [ms for (model, *_), ms in zip(rows, times_ms, strict=True) if model == TEXTBOOK]
    print(f"\n{device}; one 300x600 frame; the median of {rounds} turns.\n")
    print("| Model | Run by | ms | Against the fastest textbook |")
    print("|---|---|--:|--:|")
    for (model, runner, _), ms in zip(rows, times_ms, strict=True):
        print(f"| {model} | {runner} | {ms:.3g} | {min(textbook) / ms:.1f}x |")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with ExitStack() as stack, torch._inductor.config.patch(freezing=True):
        print_table(f"{processor_name()}, {torch.get_num_threads()} cores", list(cpu_rows(stack)), rounds)
        if torch.cuda.is_available():
            print_table(torch.cuda.get_device_name(), list(gpu_rows(stack)), rounds)
        else:
            print("\nNo GPU here, so no GPU engine was timed.")


if __name__ == "__main__":
    main()
