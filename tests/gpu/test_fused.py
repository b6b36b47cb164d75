import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from edge import Denoiser
from edge.builders.engine import build_engine
from edge.engines import EngineFault
from edge.engines.fused import FusedEngine
from edge.engines.gpu import smooth_frame
from edge.engines.manifest import read_engine
from edge.engines.program import Kernel
from edge.models import NAMED, SHIPPED
from firmware_bridge.errors import UserError
from firmware_bridge.frames import from_unit
from tests.gpu import ptx
from tests.gpu.driver import compiled_ptx, run_compiled
from tests.models import untrained


@pytest.fixture
def unchecked(monkeypatch):
    """Spares the double the frames of the check at start-up."""
    monkeypatch.setattr(FusedEngine, "_check", lambda *_: None)


@pytest.mark.parametrize("name", [*NAMED, "c32", "wide"])
def test_interpreter_and_compiled_code_match_the_model(
    name, fused, plug_in, unchecked, skin, assert_matches, tmp_path, request
):
    model = request.getfixturevalue(name) if name == "wide" else NAMED.get(name) or untrained(name)[2]
    frame, files = skin(19, 42), (tmp_path / "frame.npy", tmp_path / "clean.npy")
    engine = fused(model)
    np.save(files[0], frame)
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-m", "tests.gpu.interpret", engine, *files], check=True, cwd=root)
    assert_matches(np.load(files[1]), frame, model)
    plug_in()
    with Denoiser(engine) as denoiser:
        assert_matches(denoiser(skin(35, 70)), skin(35, 70), model)


def test_any_size_and_pixel_type(fused, plug_in, skin, assert_matches):
    plug_in()
    with Denoiser(fused(SHIPPED)) as denoiser, Denoiser() as model:
        assert (denoiser.frame_shapes, denoiser.model, denoiser.engine_name) == (
            None,
            model.model,
            "fused int8",
        )
        for shape, dtype in (((16, 16), "uint16"), ((70, 141), "uint8"), ((64, 128), "float32")):
            frame = from_unit(skin(*shape), dtype)
            assert_matches(denoiser(frame), frame, SHIPPED)


@pytest.mark.parametrize("name", NAMED)
def test_fp16_parity(name, fused, plug_in, unchecked, skin, assert_matches):
    plug_in()
    harshest = np.random.default_rng(0).choice(np.float32([-0.5, 1.5]), (45, 70))
    ramp = smooth_frame((45, 70))
    with Denoiser(fused(NAMED[name], "fp16")) as denoiser:
        assert_matches(denoiser(skin(45, 70)), skin(45, 70), name, "fp16")
        with Denoiser(name, float_reference=True) as exact:
            np.testing.assert_allclose(denoiser(harshest), exact(harshest), atol=3 / 255)
        np.testing.assert_array_equal(denoiser(ramp), ramp)


def test_overflow_is_a_fault_not_a_black_frame(fused, toy, plug_in, unchecked, skin):
    plug_in()
    file = read_engine(fused(toy))
    file.parts["stem.array1"] = np.full(64, 1e5, np.float32).tobytes()  # a bias beyond FP16
    frame = from_unit(skin(16, 16), np.uint8)
    with closing(FusedEngine(file)) as engine, pytest.raises(EngineFault, match="not finite"):
        engine.prepare(frame.shape, frame.dtype)
        engine.run(frame, np.empty_like(frame))


def test_compiles_for_the_h100_with_the_same_code(fused, plug_in, unchecked, skin, assert_matches):
    machine = plug_in(sm=90, integrated=False)
    with Denoiser(fused(SHIPPED, sm=90)) as denoiser:
        assert_matches(denoiser(skin(33, 50)), skin(33, 50), SHIPPED)
    launches = machine.log[machine.log.index("graph") + 1 :]
    body = ["layer", "layer", "merge"] * 2 + ["layer", "layer"] + ["expand", "layer", "layer"] * 2
    assert launches == ["upload", "border", "embed", *body, "head", "download"]


def test_kernels_are_as_the_launches_assume(fused, tmp_path):
    from edge.builders.fused.sass import disassemble  # it needs Triton

    file = read_engine(fused(SHIPPED))
    for name, fields in file.manifest.program["kernels"].items():
        kernel, cubin = Kernel(*fields), file.parts[f"{name}.cubin"]
        parameters, threads, instructions, _ = ptx.parse(compiled_ptx(cubin))
        assert parameters == ["u32" if kind == "i32" else "u64" for kind in kernel.types] + ["u64", "u64"]
        assert threads == 32 * kernel.constants["WARPS"]
        read = {operands[1] for _, op, operands in instructions if op[:2] == ["ld", "param"]}
        assert not read & {f"[{kernel.entry}_param_{len(kernel.types) + i}]" for i in (0, 1)}, (
            "scratch is null"
        )
        code = disassemble(cubin)
        assert code.spilled_bytes <= 16, name
        if kernel.entry == "layer":
            assert {"IMMA", "HMMA", "F2IP"} <= {op.partition(".")[0] for _, op, _ in code.instructions}
            assert kernel.shared_bytes <= 8192, "only keys and values pass through shared memory"


def test_a_gpu_is_tuned_for(toy, plug_in, monkeypatch, tmp_path, skin, assert_matches):
    """The double's timings mean nothing and are replaced. Every setting must still give right pictures."""
    pytest.importorskip("triton")
    plug_in(sm=87)

    def prefer_four_warps(engine, shape, only, seconds):
        assert shape == (32, 48)
        return 1 / engine._kernels[only].constants["WARPS"]

    monkeypatch.setattr(FusedEngine, "gpu_ms", prefer_four_warps)
    monkeypatch.setattr("edge.builders.engine.TIMING_SECONDS", 0)
    assert "Checked on Double" in build_engine(str(toy), tmp_path / "toy.fused", [(32, 48)], None, None)
    manifest = read_engine(tmp_path / "toy.fused").manifest
    assert {Kernel(*fields).constants["WARPS"] for fields in manifest.program["kernels"].values()} == {4}
    assert manifest.mapped is not None
    with Denoiser(tmp_path / "toy.fused") as denoiser:
        assert_matches(denoiser(skin(32, 48)), skin(32, 48), toy)


def test_gpu_time_counts_every_frame(fused, toy, plug_in, unchecked, monkeypatch):
    machine = plug_in(execute=lambda *launch: None)

    def one_run(call, seconds):
        machine.log.clear()
        call()
        return type("Timing", (), {"p50_ms": 1.0})

    monkeypatch.setattr("edge.engines.fused.time_calls", one_run)
    with closing(FusedEngine(fused(toy))) as engine:
        for saturated in (False, True):
            assert engine.gpu_ms((16, 16), saturated) == 1 / machine.log.count("head")
            assert "upload" not in machine.log
        engine.gpu_ms((16, 16), only="layer32")
        assert set(machine.log) == {"graph", "layer"}


def test_wrong_pictures_are_refused_at_start_up(fused, toy, plug_in):
    def skip_layers(cubin, *launch):
        if ".entry layer" not in compiled_ptx(cubin):
            run_compiled(cubin, *launch)

    plug_in(execute=skip_layers)
    with pytest.raises(UserError, match=r"wrong pictures.*edge-build .* --precision fp16"):
        Denoiser(fused(toy))


def test_only_luswin_is_taken(passthrough, run, tmp_path):
    from edge.builders.fused.launches import check_supported

    assert "LUSwin only" in run("edge-build", passthrough, "-o", tmp_path / "x.fused", code=2).stderr
    with pytest.raises(UserError, match=r"c48 is none.*\.plan"):
        check_supported([{"kind": "layer", "dim": 48, "heads": 2, "activation": "relu"}] * 2, "c48")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".fused", ".plan"])
def test_the_gate_has_the_model_s_own_filter(
    suffix, fused, plug_in, unchecked, skin, assert_matches, tmp_path
):
    """A weak one leaves the gate half open on speckle, where any other would show."""
    model, path = onnx.load(NAMED["shipped-fast"]), tmp_path / "weak.onnx"
    (laplacian,) = (tensor for tensor in model.graph.initializer if tensor.name == "ends.laplacian")
    laplacian.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(laplacian) / 32, laplacian.name))
    onnx.save(model, path)
    plug_in("11.4.0")
    engine = fused(path, "fp16") if suffix == ".fused" else tmp_path / "weak.plan"
    if suffix == ".plan":
        build_engine(str(path), engine, [(32, 48)], "fp16", None)
    with Denoiser(engine) as denoiser, Denoiser("shipped-fast") as ordinary:
        clean = denoiser(skin(32, 48))
        assert_matches(clean, skin(32, 48), path, "fp16")
        assert np.abs(clean - ordinary(skin(32, 48))).mean() > 1 / 255
