"""Symmetric INT8 in float arithmetic: one scale for a layer's input, one for each channel of its weights."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from edge.graph.weights import INT8_RANGE, LARGEST_WEIGHT
from trainer.networks.base import Network

Scales = dict[str, float]  # of each quantized layer's input, by the layer's name
SMALLEST_SCALE = torch.finfo(torch.float16).tiny


def quantized_layers(network: Network) -> dict[str, nn.Linear | nn.Conv2d]:
    return {
        name: module
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear | nn.Conv2d) and not name.startswith(network.float_layers)
    }


def scale_for(peak: Tensor, largest: int = max(INT8_RANGE)) -> Tensor:
    """Exact in FP16, so that half-precision engines round to the same grid."""
    return (peak.float() / largest).clamp(min=SMALLEST_SCALE).half().float()


def weight_scales(weight: Tensor) -> Tensor:
    return scale_for(weight.detach().abs().flatten(1).amax(1), LARGEST_WEIGHT)


def fake_quantize(x: Tensor, scale: Tensor | float) -> Tensor:
    """Rounds half to even, as ONNX and TensorRT do. Gradients pass straight through the rounding."""
    steps = (x.float() / scale).clamp(*INT8_RANGE)
    return (steps + (steps.round() - steps).detach()) * scale


@torch.no_grad()
def calibrate(network: Network, batches: Iterable[Tensor]) -> Scales:
    """Scales that clip nothing in `batches`: a clipped activation would dim the brightest features."""
    peaks: dict[str, Tensor] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        peak = inputs[0].abs().max()
        peaks[name] = torch.maximum(peak, peaks.get(name, peak))

    with ExitStack() as hooks:
        for name, layer in quantized_layers(network).items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(record, name)))
        for frames in batches:
            network.eval()(frames)
    return {name: scale_for(peak).item() for name, peak in peaks.items()}


class _QuantizedWeight(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return fake_quantize(weight, weight_scales(weight).view(-1, *[1] * (weight.ndim - 1)))


@contextmanager
def fake_quantized(network: Network, scales: Scales) -> Iterator[None]:
    """Inside the block the network computes what its INT8 model would, and can still be trained."""

    def quantize_input(scale: float, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return fake_quantize(inputs[0], scale)

    with ExitStack() as undo:
        for name, layer in quantized_layers(network).items():
            undo.enter_context(layer.register_forward_pre_hook(partial(quantize_input, scales[name])))
            parametrize.register_parametrization(layer, "weight", _QuantizedWeight())
            undo.callback(parametrize.remove_parametrizations, layer, "weight", leave_parametrized=False)
        yield
