import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from edge import Denoiser
from edge.builders.engine import build_engine
from edge.builders.tensorrt.half import to_half
from edge.builders.tensorrt.network import for_tensorrt
from edge.builders.tensorrt.pinning import pin_to_fp32, pixel_path
from edge.builders.tensorrt.pixel_ends import with_pixel_ends
from edge.engines import EngineFault
from edge.engines.gpu import smooth_frame
from edge.engines.manifest import read_engine
from edge.engines.plan import error_log
from edge.graph.edit import load_model
from edge.models import NAMED, SHIPPED
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit
from tests.gpu.driver import no_gpu
from tests.gpu.tensorrt_double import plain_session
from tests.models import untrained

SHAPE = (37, 66)
# A quantized convolution, a resize whose scales must stay FP32, and a skip from the input.
CONVOLUTIONAL = """
    axes = Constant<value = int64[1] {1}>()
    image = Unsqueeze(frames, axes)
    step = Constant<value = float {0.0078125}>()
    zero = Constant<value = int8 {0}>()
    kernel = Constant<value = float[1,1,3,3]
        {0.0625, 0.125, 0.0625, 0.125, -0.75, 0.125, 0.0625, 0.125, 0.0625}>()
    image_q = QuantizeLinear(image, step, zero)
    image_dq = DequantizeLinear(image_q, step, zero)
    kernel_q = QuantizeLinear(kernel, step, zero)
    kernel_dq = DequantizeLinear(kernel_q, step, zero)
    blurred = Conv<pads = [1, 1, 1, 1]>(image_dq, kernel_dq)
    scales = Constant<value = float[4] {1, 1, 1, 1}>()
    resized = Resize(blurred, , scales)
    change = Squeeze(resized, axes)
    clean = Add(frames, change)
"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.builders.engine.TIMING_SECONDS", 0)

    def build_plan(model, shapes=(SHAPE,), precision=None):
        build_engine(str(model), tmp_path / "model.plan", list(shapes), precision, None)
        return tmp_path / "model.plan"

    return build_plan


@pytest.mark.parametrize(
    ("name", "version", "precision"),
    [
        ("shipped", "10.3.0", "int8"),
        ("shipped", "11.4.0", "int8"),
        ("shipped-fast", "10.3.0", "int8"),
        ("shipped-fast", "10.3.0", "fp16"),
        ("shipped-fast", "11.4.0", "int8"),
        ("shipped-fast", "11.4.0", "fp16"),
        ("c32", "11.4.0", "int8"),
        ("b3", "10.16.1", "int8"),
    ],
)
def test_plans_match_the_model(name, version, precision, plug_in, build, skin, assert_matches):
    model = NAMED.get(name) or untrained(name)[2]
    machine = plug_in(version)
    with Denoiser(build(model, precision=precision)) as denoiser:
        np.testing.assert_array_equal(denoiser(smooth_frame(SHAPE)), smooth_frame(SHAPE))
        for dtype in ("uint8", "uint16", "float32"):
            frame = from_unit(skin(*SHAPE), dtype)
            assert_matches(denoiser(frame), frame, model, precision)
    ((_, flags, graph, pinned),) = (entry for entry in machine.log if entry[0] == "build")
    halves = any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in graph.initializer)
    norms = [node for node in graph.node if node.op_type == "LayerNormalization"]
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    assert norms and all(shapes[norm.input[1]] == shapes[norm.input[2]] for norm in norms)
    if version < "11":
        assert "FP16" in flags and ("INT8" in flags) == (precision == "int8") and not halves
        kinds = [node.op_type for node in graph.node if node.output[0] in pinned]
        assert " ".join(kinds) == "Div Add Gather Gather Slice Add Slice Max Min Max Min Mul Round"
    else:
        assert not flags and halves


@pytest.mark.parametrize("loose", ["frames", "clean", "clean_floats"])
def test_one_layer_of_the_pixel_path_in_fp16_fails_the_build(loose, plug_in, build, monkeypatch, tmp_path):
    plug_in("10.3.0")
    monkeypatch.setattr("edge.builders.tensorrt.builder.pixel_path", lambda half: pixel_path(half) - {loose})
    with pytest.raises(UserError, match=r"bands 16-bit frames.*\.fused"):
        build("shipped-fast", [(16, 16)])
    assert not list(tmp_path.iterdir())


def test_a_stored_plan_that_bands_serves_only_bytes(plug_in, build, monkeypatch, skin, capsys):
    plug_in("10.3.0")
    monkeypatch.setattr("edge.builders.tensorrt.builder.pixel_path", lambda half: set())
    monkeypatch.setattr("edge.builders.engine._choose_memory", lambda *_: 1.0)
    with Denoiser(build("shipped-fast")) as denoiser:
        assert "bands 16-bit frames" in capsys.readouterr().err
        for dtype in ("uint16", "float32"):
            with pytest.raises(UserError, match=r"takes only uint8.*edge-build shipped-fast"):
                denoiser(from_unit(skin(*SHAPE), dtype))
        frame = from_unit(skin(*SHAPE), "uint8")
        assert denoiser(frame).std() < frame.std()


def test_the_pins_find_the_layers_that_the_real_parser_makes():
    trt = pytest.importorskip("tensorrt_rtx")  # its layers have no precision to set, but the same tensors
    model, info = load_model(NAMED["shipped-fast"])
    fixed = for_tensorrt(model, info.steps, SHAPE)
    graph = with_pixel_ends(fixed, SHAPE)
    network = trt.Builder(error_log(trt)).create_network(0)
    parser = trt.OnnxParser(network, error_log(trt))
    assert parser.parse(graph.SerializeToString())
    pinned = []

    def layer_at(index):
        layer = network.get_layer(index)
        tensors = {name: getattr(layer, name) for name in ("get_input", "get_output", "num_inputs")}
        return SimpleNamespace(**tensors, set_output_type=lambda *_: pinned.append(layer))

    path = pixel_path(with_pixel_ends(to_half(fixed), SHAPE))
    pin_to_fp32(trt, SimpleNamespace(num_layers=network.num_layers, get_layer=layer_at), graph, path)
    reached = {"frame_floats"}
    for layer in reversed(pinned):
        if any(layer.get_input(i) and layer.get_input(i).name in reached for i in range(layer.num_inputs)):
            reached.add(layer.get_output(0).name)
    assert "clean_floats" in reached, "pinned layers alone must lead from the frame to the result"


def test_tensorrt_8_names_the_fused_engine(plug_in, build, passthrough):
    plug_in("8.6.2")
    with pytest.raises(UserError, match=r"TensorRT 8\.6\.2 cannot build.*JetPack 6\.1.*\.fused"):
        build(passthrough)


def test_a_missing_dla_compiler_names_its_package(build, passthrough, tmp_path, monkeypatch, plug_in):
    plug_in()
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    with pytest.raises(UserError, match="sudo apt install nvidia-l4t-dla-compiler"):
        build(passthrough)


def test_the_reason_for_no_gpu_is_told(plug_in, build, passthrough):
    plug_in("10.3.0").refusal = "cuInit failed: system has unsupported display driver"
    with pytest.raises(UserError, match="unsupported display driver"):
        build(passthrough)


def test_fp16_parity(plug_in, build, skin, assert_matches, make_model):
    plug_in("11.4.0")
    with Denoiser(build(SHIPPED, precision="fp16")) as denoiser:
        assert_matches(denoiser(skin(*SHAPE)), skin(*SHAPE), SHIPPED, "fp16")

    # Finite on every frame but one of 1.25, and the model's own clip would hide that.
    overflowing = """top = Constant<value = float {1.25}>() gap = Sub(top, frames)
        small = Constant<value = float {1e-6}>()
        pole = Div(small, gap) sum = Add(frames, pole) clean = Min(sum, top)"""
    with Denoiser(build(make_model(overflowing))) as denoiser:
        denoiser(skin(*SHAPE))
        with pytest.raises(EngineFault, match="not finite"):
            denoiser(np.full(SHAPE, 1.25, np.float32))


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_any_model_is_taken(precision, plug_in, build, make_model, skin):
    plug_in("11.4.0")
    model = make_model(CONVOLUTIONAL)
    with Denoiser(build(model, precision=precision)) as plan, Denoiser(model) as cpu:
        np.testing.assert_allclose(plan(skin(*SHAPE)), cpu(skin(*SHAPE)), atol=2 / 255)


def test_old_opsets_and_integer_weights(plug_in, build, make_model, skin):
    plug_in("11.4.0")
    model = make_model("""step = Constant<value = float {0.125}>() count = Constant<value = int8 {4}>()
        half = DequantizeLinear(count, step) clean = Mul(frames, half)""")
    old = onnx.load(model)
    old.opset_import[0].version = 11
    onnx.save(old, model)
    with Denoiser(build(model)) as plan:
        np.testing.assert_allclose(plan(skin(*SHAPE)), skin(*SHAPE) / 2, atol=1e-3)
    with pytest.raises(UserError, match="stores its weights as integers"):
        build(model, precision="fp16")


def test_other_sizes_name_the_cure(plug_in, build, passthrough, skin):
    plug_in("10.3.0")
    plan = build(passthrough, [SHAPE, (16, 20)])
    with Denoiser(plan) as denoiser:
        assert denoiser.frame_shapes == [SHAPE, (16, 20)]
        cure = f"edge-build {passthrough} -o {plan} --frame 37x66 --frame 16x20 --frame 32x48"
        with pytest.raises(UserError, match=cure):
            denoiser(skin(32, 48))
        for shape in denoiser.frame_shapes:
            for dtype in ("uint8", "uint16"):
                frame = from_unit(skin(*shape), dtype)
                np.testing.assert_array_equal(denoiser(frame), frame)


def test_another_tensorrt_or_gpu_is_stale(plug_in, build, passthrough):
    plug_in("10.3.0")
    plan = build(passthrough)
    plug_in("10.16.1")
    with pytest.raises(UserError, match=r"tensorrt 10\.3\.0.*tensorrt 10\.16\.1.*edge-build"):
        Denoiser(plan)
    plug_in("10.3.0", sm=86)
    with pytest.raises(UserError, match=r"SM 8\.7.*SM 8\.6.*edge-build"):
        Denoiser(plan)
    plug_in("10.3.0")
    file = read_engine(plan)
    file.parts["37x66.plan"] = b"from elsewhere"
    file.write(plan)
    with pytest.raises(UserError, match=r"Version tag does not match.*edge-build"):
        Denoiser(plan)
    file.manifest.gpu = "Orin (SM 8.7, 16 multiprocessors)"
    file.write(plan)
    with pytest.raises(UserError, match=r"16 multiprocessors.*8 multiprocessors.*edge-build"):
        Denoiser(plan)


def test_a_failed_int8_build_names_fp16(plug_in, build, make_model, tmp_path):
    plug_in("10.16.1", lambda graph: "QuantizeLinear" in str(graph) and "Could not find any implementation")
    model = make_model(CONVOLUTIONAL)
    with pytest.raises(UserError, match=r"Could not find any implementation.*--precision fp16"):
        build(model)
    assert not list(tmp_path.iterdir())
    assert build(model, precision="fp16").exists()


def test_tensorrt_rtx_builds_real_plans(run, make_model, tmp_path, monkeypatch):
    pytest.importorskip("tensorrt_rtx")
    monkeypatch.setattr("edge.engines.plan.LIBRARIES", ("tensorrt_rtx",))
    monkeypatch.setattr("edge.builders.engine.open_gpu", no_gpu)
    plan = tmp_path / "model.plan"
    for model in (*NAMED.values(), untrained("c32")[2], untrained("b3")[2], make_model(CONVOLUTIONAL)):
        assert "not run" in build_engine(str(model), plan, [SHAPE], None, 86)
        assert len(read_engine(plan).parts["37x66.plan"]) > 10_000
    with pytest.raises(UserError, match="--sm 86"):
        build_engine("shipped", plan, [SHAPE], None, 87)


def test_graph_for_trtexec(run, skin, assert_matches, tmp_path):
    graph, frame = tmp_path / "half.onnx", skin(300, 600)
    run("edge-build", "shipped", "-o", graph)
    onnx.checker.check_model(graph, full_check=True)
    assert_matches(plain_session(graph).run(None, {"frames": frame[None]})[0][0], frame, SHIPPED)
    pytest.importorskip("tensorrt_rtx")
    from edge.builders.tensorrt.census import count_kernels

    counts = count_kernels(graph.read_bytes())
    assert counts.kernels <= 110 and counts.megabytes <= 175
    assert counts.attentions == 10 and counts.int8_products >= 0.85 * counts.products
