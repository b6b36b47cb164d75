"""Ends that let a plan take and give bytes as well as floats, and show an overflow."""

from onnx import ModelProto, TensorProto, helper

from edge.engines.plan import ENDS, HEALTH
from edge.graph.edit import copy_of
from edge.graph.writer import Writer
from firmware_bridge.frames import Shape


def with_pixel_ends(model: ModelProto, shape: Shape) -> ModelProto:
    """From a model of fixed shape. One plan then serves both types, which halves the time to build."""
    model = copy_of(model)
    graph = model.graph
    frame_bytes, clean_bytes = ENDS["uint8"]
    frame_floats, clean_floats = ENDS["float32"]
    body = list(graph.node)
    clean = graph.output[0].name
    write = Writer(graph, "pixels")
    del graph.node[:], graph.input[:], graph.output[:]
    unit = write("Div", write("Cast", frame_bytes, to=TensorProto.FLOAT), 255.0, output="pixels.unit")
    write("Add", unit, frame_floats, output="frames")
    graph.node.extend(body)

    # A GPU's clip turns NaN into black, so the sum is taken before the model's own.
    unclipped = clean
    made_by = {node.output[0]: node for node in body}
    while unclipped in made_by and made_by[unclipped].op_type in ("Clip", "Min", "Max", "Cast"):
        unclipped = made_by[unclipped].input[0]
    rows = write("Cast", unclipped, to=TensorProto.FLOAT)
    write("ReduceSum", write("Div", rows, float(shape[1])), [2], keepdims=0, output=HEALTH)
    write("Clip", clean, 0.0, 1.0, output=clean_floats)
    # These have names of their own, so that `pinning` knows them in a graph of either precision.
    levels = write("Mul", clean_floats, 255.0, output="pixels.levels")
    write("Cast", write("Round", levels, output="pixels.rounded"), to=TensorProto.UINT8, output=clean_bytes)

    for (frame, result), kind in zip(ENDS.values(), (TensorProto.UINT8, TensorProto.FLOAT), strict=True):
        graph.input.append(helper.make_tensor_value_info(frame, kind, (1, *shape)))
        graph.output.append(helper.make_tensor_value_info(result, kind, (1, *shape)))
    graph.output.append(helper.make_tensor_value_info(HEALTH, TensorProto.FLOAT, (1, shape[0])))
    return model
