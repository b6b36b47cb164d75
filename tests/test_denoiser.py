import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge import Denoiser
from edge.denoiser import crew, tiles
from edge.engines import EngineFault
from edge.models import SHIPPED
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit, to_unit
from firmware_bridge.profile import parse_profile
from firmware_bridge.simulator import SimulatedSkin

STACK = from_unit(SimulatedSkin((70, 90)).scan(repeats=7).repeats, np.uint8)


@pytest.fixture(scope="module")
def denoise():
    with Denoiser("shipped-fast", threads=2) as denoiser:
        yield denoiser


@pytest.fixture
def eager_twins(monkeypatch):
    """Stacks go a frame to a core from their fourth frame on, however small they are."""
    monkeypatch.setattr(crew, "COMPILES_AHEAD", 0)
    monkeypatch.setattr(crew, "SHORTEST_FRAME_S", 0)


def grey_rms(one, other):
    return np.sqrt(np.mean((to_unit(one) - to_unit(other)) ** 2)) * 255


@given(
    dtype=st.sampled_from(["u1", "u2", ">u2", "f2", "f4", ">f4", "f8"]),
    shape=st.tuples(st.integers(16, 40), st.integers(16, 40)),
    order=st.sampled_from("CF"),
    step=st.sampled_from([1, -1, 2]),
)
def test_any_array_comes_back_as_it_went(passthrough, dtype, shape, order, step):
    picture = from_unit(np.random.default_rng(0).random((shape[0] * abs(step), shape[1])), dtype)
    frame = np.asarray(picture, order=order)[::step]
    frame.flags.writeable = False
    with Denoiser(passthrough) as denoiser:
        for out in (None, np.empty(shape, dtype, order)):
            clean = denoiser(frame, out)
            assert clean.dtype == frame.dtype
            np.testing.assert_array_equal(clean, frame)


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_runtimes_agree_with_the_file_in_stock_onnxruntime(runtime):
    if runtime == "openvino" and not find_spec(runtime):
        pytest.skip("OpenVINO is not installed")
    frames = to_unit(STACK[:2])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession(SHIPPED, options).run(None, {"frames": frames})
    with Denoiser("shipped", runtime) as denoiser:
        assert grey_rms(denoiser(frames), expected) < 0.5 < grey_rms(frames, expected) / 20


def test_the_float_reference_is_near_but_not_the_same(denoise):
    frame = to_unit(STACK[0])
    with Denoiser("shipped-fast", float_reference=True) as reference:
        assert 0.01 < grey_rms(reference(frame), denoise(frame)) < 0.7


def test_fixed_scale(denoise):
    """Neither the pixel type nor the company that a frame keeps changes its result."""
    alone = denoise(STACK[0])
    for dtype in ("uint16", "float32"):
        assert grey_rms(denoise(from_unit(to_unit(STACK[0]), dtype)), alone) < 0.5
    stack = np.stack([np.full_like(alone, 255), STACK[0], np.zeros_like(alone)])
    np.testing.assert_array_equal(denoise(stack)[1], alone)
    assert denoise(STACK[0] // 2).mean() == pytest.approx(alone.mean() / 2, rel=0.1)


@pytest.mark.parametrize("shape", [(16, 16), (17, 4096), (4096, 19), (33, 127), (129, 65)])
def test_odd_sizes(denoise, shape):
    frame = np.random.default_rng(0).normal(100, 25, shape).clip(0, 255).astype(np.uint8)
    clean = denoise(frame)
    assert clean.shape == shape
    assert clean.std() < 0.6 * frame.std()
    assert clean.mean() == pytest.approx(frame.mean(), abs=4)


def test_no_wraparound(make_model):
    frame = np.tile(np.array([0, 60, 130, 255], np.uint8), (16, 4))
    stretch = "half = Constant<value_float=0.5>() twice = Add(frames, frames) clean = Sub(twice, half)"
    with Denoiser(make_model(stretch)) as denoiser:
        np.testing.assert_allclose(denoiser(frame)[0, :4], [0, 0, 132.5, 255], atol=0.5)


def test_a_stream_keeps_order_though_its_source_reuses_a_buffer(denoise, eager_twins):
    def frames(buffer):
        for frame in STACK:
            buffer[:] = frame
            yield buffer

    np.testing.assert_array_equal(list(denoise.stream(frames(STACK[0].copy()))), list(map(denoise, STACK)))


def test_threads_can_share_one(denoise):
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(denoise, STACK)), denoise(STACK))


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (np.zeros((15, 64), "u1"), "16 to 4096"),
        (np.zeros((2, 2, 32, 32), "u1"), "depth, A-line"),
        (np.zeros((32, 32), "i8"), "no known scale"),
        (np.zeros((32, 32), "c8"), "no known scale"),
        (np.full((32, 32), 60.0), "scanner profile"),
        (np.pad([[[np.nan]]], ((1, 0), (5, 20), (7, 20))), "Frame 1 .* NaN at depth 5, A-line 7"),
    ],
)
def test_bad_frames_are_refused_with_the_cause(denoise, frames, message):
    with pytest.raises(UserError, match=message):
        denoise(frames)


def test_bad_models_are_refused_with_the_cause(tmp_path, make_model, passthrough):
    (tmp_path / "cut.onnx").write_bytes(SHIPPED.read_bytes()[:100_000])
    (tmp_path / "best.ckpt").touch()
    renamed = onnx.load(passthrough)
    renamed.graph.input[0].name = "x"
    onnx.save(renamed, tmp_path / "renamed.onnx")
    causes = {
        "cut.onnx": "whole ONNX",
        "best.ckpt": "luswin-quantize",
        "renamed.onnx": "`frames`",
        "no": "no model",
    }
    for name, message in causes.items():
        with pytest.raises(UserError, match=message):
            Denoiser(tmp_path / name)
    with pytest.raises(UserError, match="same size"):
        Denoiser(make_model("clean = Transpose<perm=[0,2,1]>(frames)"))(STACK[0])
    with pytest.raises(EngineFault, match="NaN"):
        Denoiser(make_model("clean = Div(frames, frames)"))(np.zeros((16, 16), "u1"))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_grain_runs_from_the_speckle_free_picture_to_the_input(make_model, dtype):
    """The model's speckle-free picture is an even grey."""
    model = make_model(
        "rest = Constant<value_float=2.5>() six = Constant<value_float=6.0>() "
        "sum = Add(frames, rest) clean = Div(sum, six)"
    )
    frame = from_unit(to_unit(STACK[0]), dtype)
    for grain, share in ((0, 0), (None, 1 / 6), (0.4, 0.4), (1, 1)):
        with Denoiser(model, "onnxruntime", grain=grain) as denoiser:
            assert denoiser.grain == share
            expected = 0.5 + share * (to_unit(frame) - 0.5)
            np.testing.assert_allclose(
                to_unit(denoiser(frame)), expected, atol=0.51 / 255 if dtype == "u1" else 1e-5
            )


@pytest.mark.parametrize(
    "options",
    [{"grain": value} for value in (-0.1, 17, np.nan, "0.5")]
    + [{"compound": value} for value in (0, 2.5, 99)],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(UserError, match=r"from [01]"):
        Denoiser(**options)


def test_a_short_stack_compiles_nothing_more_than_single_calls(denoise, monkeypatch):
    denoise(STACK[0])
    monkeypatch.setattr("edge.engines.cpu.CpuEngine.twin", lambda _: pytest.fail("a twin was made"))
    denoise(STACK[:4])


def test_a_stack_runs_the_model_that_was_opened(tmp_path, negative, passthrough, eager_twins):
    path = shutil.copy(negative, tmp_path / "model.onnx")
    with Denoiser(path, threads=2) as denoiser:
        shutil.copy(passthrough, path)
        np.testing.assert_array_equal(denoiser(STACK), 255 - STACK)


@pytest.mark.parametrize("offset", [0, 1, -1, 90, -90, 70 * 90, -70 * 90])
@pytest.mark.parametrize("frames", [STACK, STACK[0]], ids=["stack", "frame"])
@pytest.mark.parametrize("options", [{}, {"grain": 1}, {"grain": 0.5, "compound": 3}])
def test_out_may_overlap_the_input(negative, eager_twins, frames, offset, options):
    memory = np.zeros(3 * STACK.size, np.uint8)
    given, out = (memory[STACK.size + at :][: frames.size].reshape(frames.shape) for at in (0, offset))
    given[:] = frames
    with Denoiser(negative, "onnxruntime", threads=2, **options) as denoiser:
        np.testing.assert_array_equal(denoiser(given, out), denoiser(frames))


def test_a_stream_gives_every_result_before_a_bad_frame(denoise, eager_twins):
    results = []
    with pytest.raises(UserError, match="no known scale"):
        results.extend(denoise.stream([*STACK, STACK[0].astype(int)]))
    np.testing.assert_array_equal(results, denoise(STACK))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork_it_says_so(denoise):
    def child():
        for use in (denoise, denoise.live(), lambda frame: denoise(frame[None]), denoise.stream):
            with pytest.raises(UserError, match="forked"):
                use(STACK[0])
        denoise.close()

    before = denoise(STACK[0])
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    np.testing.assert_array_equal(denoise(STACK[0]), before)


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("bits = 12", lambda unit: np.rint(unit * 4095).astype("u2")),
        ('values = "db"\nwindow_db = [30, 80]', lambda unit: 30 + 50 * unit),
        ('values = "intensity"\nwindow_db = [0, 20]', lambda unit: 100**unit),
    ],
)
def test_a_profile_gives_results_on_the_scanners_own_scale(tmp_path, negative, text, stored):
    (tmp_path / "scanner.toml").write_text(text)
    pixels, expected = stored(to_unit(STACK)), stored(1 - to_unit(STACK))
    with Denoiser(negative, "onnxruntime", profile=tmp_path / "scanner.toml") as denoiser:
        for clean in (denoiser(pixels), list(denoiser.stream(pixels)), list(map(denoiser.live(), pixels))):
            assert clean[0].dtype == pixels.dtype
            np.testing.assert_allclose(clean, expected, rtol=1e-3)


def test_a_profile_gives_the_axes(denoise):
    with Denoiser(
        "shipped-fast", threads=2, profile=parse_profile('axes = ["aline", "depth", "frame"]')
    ) as denoiser:
        np.testing.assert_array_equal(denoiser(STACK.T), denoise(STACK).T)
        np.testing.assert_array_equal(denoiser(STACK[0].T), denoise(STACK[0]).T)


def test_a_window_that_misses_one_array_refuses_that_alone(passthrough):
    profile = parse_profile('values = "db"\nwindow_db = [30, 80]')
    good = 30 + 50 * to_unit(STACK[0])
    with Denoiser(passthrough, "onnxruntime", profile=profile) as denoiser:
        for _ in range(2):
            with pytest.raises(UserError, match="window_db"):
                denoiser(30 + 50 * to_unit(STACK) + 100)
            np.testing.assert_allclose(denoiser(good), good, atol=0.01)


@pytest.mark.parametrize("shape", [(4096, 4096), (4095, 401), (1281, 1280), (1000, 3333)])
def test_tiles_are_small_and_cover_the_frame_once(shape):
    cuts = tiles.cheapest_cuts(shape)
    assert cuts[0].length * cuts[1].length <= tiles.MOST_PIXELS
    for side, cut in zip(shape, cuts, strict=True):
        total = np.zeros(side)
        for start, weights in zip(cut.starts, cut.weights(tiles.WIDE_FADE), strict=True):
            total[start : start + cut.length] += weights
        np.testing.assert_allclose(total, 1, atol=1e-6)


def test_tiles_leave_no_seam(monkeypatch):
    frame = SimulatedSkin((64, 1500)).scan(repeats=1).repeats[0]
    with Denoiser(runtime="onnxruntime", threads=1) as denoiser:
        whole = denoiser(frame)
    monkeypatch.setattr(tiles, "MOST_PIXELS", 64 * 900)
    with Denoiser(runtime="onnxruntime", threads=1) as denoiser:
        assert np.abs(denoiser(frame) - whole).mean(axis=0).max() < 0.05 / 255


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_no_memory_refuses_the_frame_and_no_more(runtime):
    if not find_spec(runtime):
        pytest.skip(f"{runtime} is not installed")
    script = f"""
import resource, numpy, psutil, pytest, edge
from firmware_bridge.errors import UserError
denoise = edge.Denoiser("shipped-fast", runtime="{runtime}", threads=1)
small = numpy.random.default_rng(0).integers(256, size=(32, 32), dtype="u1")
before = denoise(small)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 150 * 2**20, -1))
with pytest.raises(UserError, match="no memory for 4096x4096"):
    denoise(numpy.zeros((4096, 4096), "u1"))
assert (denoise(small) == before).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_runtime_reports_to_its_maker(tmp_path):
    """Each keeps an ID for its reports in the home folder, unless they are off."""
    script = """
import importlib.util, numpy, edge
for runtime in filter(importlib.util.find_spec, ("onnxruntime", "openvino")):
    edge.Denoiser("shipped-fast", runtime=runtime)(numpy.zeros((16, 16), "u1"))
"""
    subprocess.run(
        [sys.executable, "-c", script], env={"HOME": str(tmp_path), "PATH": os.environ["PATH"]}, check=True
    )
    assert list(tmp_path.rglob("*")) == []
