"""The kernels that TensorRT-RTX makes of a fixed-shape graph for SM 8.6, and the bytes that they touch."""

import math
import re
from typing import NamedTuple

import tensorrt_rtx as trt

ITEM_BYTES = {"Int8": 1, "UInt8": 1, "Bool": 1, "Half": 2, "Float": 4, "Int32": 4, "Int64": 8}


class Counts(NamedTuple):
    kernels: int
    megabytes: float  # every kernel's inputs and outputs, as if no cache held any
    products: int
    int8_products: int
    attentions: int  # those that are one kernel


class _Listing(trt.ILogger):
    """With no GPU to load the engine on, only the log lists its layers."""

    text = ""

    def log(self, severity: object, message: str) -> None:
        if message.startswith("Layers:"):
            self.text = message


def count_kernels(graph: bytes) -> Counts:
    """Call it in a fresh process: TensorRT keeps the first logger that it is given."""
    builder = trt.Builder(_LISTING)
    network, config = builder.create_network(0), builder.create_builder_config()
    parser = trt.OnnxParser(network, _LISTING)
    config.profiling_verbosity, config.num_compute_capabilities = trt.ProfilingVerbosity.DETAILED, 1
    config.set_compute_capability(trt.ComputeCapability.SM86, 0)
    if not (parser.parse(graph) and builder.build_serialized_network(network, config)):
        raise ValueError("TensorRT-RTX does not build this graph")
    layers = re.findall(r"^(.*?), LayerType: (?!NoOp)(\w+)(.*?)Outputs:(.*)", _LISTING.text, re.M)
    tensors = re.findall(r"Dimensions: \[(.*?)\].*?Datatype: (\w+)", " ".join(i + o for *_, i, o in layers))
    moved = sum(math.prod(map(int, re.findall(r"\d+", sides))) * ITEM_BYTES[kind] for sides, kind in tensors)
    products = [inputs for _, kind, inputs, _ in layers if kind == "gemm" or kind.endswith("fusion")]
    attentions = sum("mha" in name for name, *_ in layers)
    return Counts(len(layers), moved / 1e6, len(products), sum("Int8" in p for p in products), attentions)


_LISTING = _Listing()
