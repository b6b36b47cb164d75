"""Our engines beside stock runtimes, on our own model and on the textbook C-32, in one run.

python -m benchmarks.peers [--device cpu|gpu]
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

TEXTBOOK = "textbook C-32"
REPLAYS = 20  # to each wait, so that the figure is the GPU's time and not the host's
FRAME = SimulatedSkin().scan(repeats=1).repeats
PIXELS = from_unit(FRAME[0], np.uint8)
Model = Callable[[torch.Tensor], torch.Tensor]
Row = tuple[str, str, Callable[[], float]]  # model, what runs it, and a measure of its milliseconds


def timed(call: Callable[[], object]) -> Callable[[], float]:
    call()
    return lambda: time_calls(call, seconds=0.5).p50_ms


def torch_models(device: str, dtype: torch.dtype) -> Iterator[tuple[str, Model]]:
    """Masks and tables are made beforehand, which favours the peer."""
    textbook = TextbookLUSwin("c32").eval().to(device, dtype)
    textbook(torch.tensor(FRAME[None]).to(device, dtype))
    yield TEXTBOOK, lambda frames: textbook(frames[None])[0]
    for name in NAMED:
        ours = load_checkpoint(name).network.eval().to(device, dtype)
        index = tables(*PROBE_SHAPE, ours.config.levels, torch.device(device))
        yield name, partial(ours.denoise, tables=index)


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
    model, network = next(torch_models("cpu", dtype))
    call = partial(torch.compile(network), torch.tensor(FRAME).to(dtype))
    yield model, f"torch.compile, {str(dtype).removeprefix('torch.')}", timed(call)
    for name, runtime in product(NAMED, RUNTIMES):
        denoise = stack.enter_context(Denoiser(name, runtime))
        yield name, f"`Denoiser` in {runtime}", timed(partial(denoise, PIXELS))


class CompiledOnGpu:
    """A peer at its best: the pixel conversions are compiled too, and one CUDA graph holds the copies."""

    def __init__(self, network: Model) -> None:
        @torch.compile(dynamic=False)
        def denoise(pixels: torch.Tensor) -> torch.Tensor:
            return (network(pixels.half() / 255).clamp(0, 1) * 255).round().byte()

        self._up, self._down = (torch.tensor(PIXELS[None]).pin_memory() for _ in range(2))
        pixels = self._up.cuda()
        self._alive = denoise, pixels  # a graph holds only addresses
        for _ in range(3):
            denoise(pixels)
        self._kernels, self._whole = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._kernels):
            denoise(pixels)
        with torch.cuda.graph(self._whole):
            self._down.copy_(denoise(pixels.copy_(self._up, non_blocking=True)), non_blocking=True)

    def gpu_ms(self) -> float:
        def replay() -> None:
            for _ in range(REPLAYS):
                self._kernels.replay()
            torch.cuda.synchronize()

        return timed(replay)() / REPLAYS

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        np.copyto(self._up.numpy()[0], frame)
        self._whole.replay()
        torch.cuda.synchronize()
        return self._down.numpy()[0].copy()


def gpu_rows(stack: ExitStack) -> dict[str, list[Row]]:
    kernels: list[Row] = []
    whole: list[Row] = []
    for model, network in torch_models("cuda", torch.float16):
        peer, runner = CompiledOnGpu(network), "torch.compile, CUDA graph, FP16"
        kernels.append((model, runner, peer.gpu_ms))
        whole.append((model, runner, timed(partial(peer, PIXELS))))
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    for model, precision in product(NAMED, ("int8", "fp16")):
        build_engine(model, path := folder / f"{model}-{precision}.fused", [PROBE_SHAPE], precision, None)
        engine, runner = stack.enter_context(closing(FusedEngine(path))), f"fused, {precision.upper()}"
        kernels.append((model, runner, engine.gpu_ms))
        kernels.append((model, f"{runner}, saturated", partial(engine.gpu_ms, saturated=True)))
        whole.append((model, runner, timed(partial(stack.enter_context(Denoiser(path)), PIXELS))))
    return {"GPU time": kernels, "host to host": whole}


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
    parser.add_argument("--device", choices=("cpu", "gpu"), help="only this one")
    args = parser.parse_args()
    with ExitStack() as stack, torch._inductor.config.patch(freezing=True):
        if args.device != "gpu":
            cores = f"{processor_name()}, {torch.get_num_threads()} cores"
            print_table(cores, list(cpu_rows(stack)), args.rounds)
        if not torch.cuda.is_available():
            print("\nNo GPU here, so no GPU engine was timed.")
        elif args.device != "cpu":
            for measure, rows in gpu_rows(stack).items():
                print_table(f"{torch.cuda.get_device_name()}, {measure}", rows, args.rounds)


if __name__ == "__main__":
    main()
