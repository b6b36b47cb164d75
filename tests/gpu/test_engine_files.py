"""What both GPU engines share, tried on a plan of a model that changes nothing."""

import gzip
import inspect
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from edge import Denoiser
from edge.builders.engine import build_engine
from edge.cart.record import Choices, InstallRecord
from edge.commands import service
from edge.engines import EngineFault
from edge.engines.manifest import read_engine, sha256
from edge.models import NAMED
from firmware_bridge.errors import UserError
from tests.cart.stand_in import plant_jetson
from tests.gpu import ptx

RELEASED = Path(__file__).parents[1] / "released/engines"
FRAME = np.arange(20 * 30, dtype=np.uint8).reshape(20, 30)


@pytest.fixture
def plan(plug_in, passthrough, tmp_path, monkeypatch):
    monkeypatch.setattr("edge.builders.engine.TIMING_SECONDS", 0)
    plug_in("10.3.0")
    build_engine(
        shutil.copy(passthrough, tmp_path / "my model.onnx"), tmp_path / "a.plan", [FRAME.shape], None, None
    )
    return tmp_path / "a.plan"


@pytest.mark.parametrize("integrated", [True, False])
def test_an_integrated_gpu_copies_nothing(integrated, plan, plug_in):
    file = read_engine(plan)
    file.manifest.mapped = None
    file.write(plan)
    machine = plug_in("10.3.0", integrated=integrated)
    with Denoiser(plan) as denoiser:
        denoiser(FRAME[::-1])
        machine.log.clear()
        np.testing.assert_array_equal(denoiser(FRAME), FRAME)
    assert machine.log == (
        ["graph", "tensorrt"] if integrated else ["graph", "upload", "tensorrt", "download"]
    )


def test_a_cuda_error_is_a_fault(plan, plug_in):
    machine = plug_in("10.3.0")
    with Denoiser(plan) as denoiser:
        denoiser(FRAME)
        machine.fault = "cuStreamSynchronize failed: an illegal memory access was encountered"
        with pytest.raises(EngineFault, match="illegal memory access"):
            denoiser(FRAME)


def test_a_frame_too_large_for_the_gpu_leaves_the_engine_usable(fused, toy, plug_in):
    plug_in(memory_bytes=2_000_000)
    with Denoiser(fused(toy)) as denoiser:
        before = denoiser(FRAME)
        with pytest.raises(UserError, match="out of memory"):
            denoiser(np.zeros((1024, 1024), np.uint8))
        np.testing.assert_array_equal(denoiser(FRAME), before)


def test_memory_does_not_grow_with_the_sizes_seen(fused, toy, plug_in):
    machine = plug_in()
    with Denoiser(fused(toy)) as denoiser:
        machine.execute, held = lambda *launch: None, []
        for side in range(16, 26):
            denoiser.prepare((side, side), np.uint8)
            held.append(len(machine.memory.blocks))
    assert max(held) == held[3]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: b"ftrt" + bytes(4000),
        lambda data: data[:1500] + bytes(16) + data[1516:],
    ],
)
def test_damaged_and_foreign_files_name_the_cure(spoil, plan):
    plan.write_bytes(spoil(plan.read_bytes()))
    with pytest.raises(UserError, match=f"edge-build .* -o {plan}"):
        Denoiser(plan)


def test_a_newer_format_or_a_wrong_suffix_is_refused(plan):
    with pytest.raises(UserError, match=r"is a \.plan engine"):
        Denoiser(shutil.copy(plan, plan.with_suffix(".fused")))
    with zipfile.ZipFile(plan, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 2}))
    with pytest.raises(UserError, match="newer release"):
        Denoiser(plan)


def test_a_changed_model_makes_an_engine_stale_but_a_missing_one_does_not(plan, make_model):
    model = plan.with_name("my model.onnx")
    shutil.copy(make_model("clean = Relu(frames)"), model)
    with pytest.raises(UserError, match=f"has changed.*edge-build '{model}' -o {plan} --frame 20x30"):
        Denoiser(plan)
    model.unlink()
    Denoiser(plan).close()


@pytest.mark.parametrize(
    ("output", "shapes", "precision", "message"),
    [
        ("a.engine", [(20, 30)], None, r"\.plan"),
        ("a.plan", [(8, 30)], None, "16 to 4096"),
        ("a.plan", [(20, 30)], "int8", "--precision fp16"),
        ("a.onnx", [(20, 30), (30, 20)], None, "--frame once"),
        ("model.onnx", [(20, 30)], None, "would be lost"),
    ],
)
def test_bad_requests(output, shapes, precision, message, passthrough):
    with pytest.raises(UserError, match=message):
        build_engine(str(passthrough), passthrough.with_name(output), shapes, precision, None)
    assert list(passthrough.parent.iterdir()) == [passthrough]


@pytest.mark.parametrize("name", ["a.plan", "a.onnx"])
def test_only_an_earlier_result_is_replaced(name, plan, passthrough, negative):
    output = plan.with_name(name)

    def build(**options):
        build_engine(str(passthrough), output, [FRAME.shape], None, None, **options)

    for precious in (negative.read_bytes(), NAMED["shipped-fast"].read_bytes(), plan.read_bytes()[:-1]):
        output.write_bytes(precious)
        with pytest.raises(UserError, match="--replace"):
            build()
        assert output.read_bytes() == precious
    build(replace=True)
    build()
    assert output.read_bytes() != precious


def test_engines_of_release_0_2_outlive_their_shipped_model(plug_in, skin, assert_matches, capsys):
    """Both were built with toy.onnx, a LUSwin of two layers, in the place of the shipped model."""
    code = gzip.decompress((RELEASED / "toy.ptx.json.gz").read_bytes())
    kernels = json.loads(code)  # each binary's PTX, by its hash
    plug_in("11.4.0", execute=lambda cubin, *launch: ptx.run(kernels[sha256(cubin)], *launch))
    for name in ("toy.fused", "toy.plan"):
        with Denoiser(RELEASED / name) as denoiser:
            assert_matches(denoiser(skin(20, 30)), skin(20, 30), RELEASED / "toy.onnx")
        assert "an earlier release shipped. Build it again on this machine: edge-build shipped -o" in (
            capsys.readouterr().err
        )


SERVE_WITH_LITTLE = """
import sys
from edge.commands.service import main
from edge.engines.gpu import GpuEngine
from tests.gpu.driver import Machine
sys.modules.update(Machine(execute=lambda *launch: None).modules)
GpuEngine._check = lambda engine: None
assert main() == 0
import edge.engines.plan
assert not [name for name in sys.modules if name.startswith(("edge.builders", "triton", "torch"))]
"""


def test_a_running_engine_needs_no_onnxruntime_and_no_builder(run, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import os; os.abort()")  # for the viewer and recorder too
    options = ["--engine", RELEASED / "toy.fused", "--bind", "tcp://127.0.0.1:*", "--seconds", 0.1]
    path = {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, RELEASED.parents[2])))}
    done = run(
        sys.executable, "-c", SERVE_WITH_LITTLE, *options, "--record", tmp_path / "r", env=os.environ | path
    )
    assert "fused int8" in done.stdout


def test_a_change_of_power_mode_stops_the_service_with_advice(plan, plug_in, monkeypatch, tmp_path, capsys):
    plant_jetson(tmp_path)
    monkeypatch.setattr("edge.jetson.ROOT", tmp_path)
    monkeypatch.setattr("edge.cart.places.STATE", tmp_path)
    monkeypatch.setattr("edge.cart.places.RECORD", tmp_path / "install.json")
    InstallRecord(Choices(), [], "MAXN_SUPER", str(plan)).save()
    told = []
    monkeypatch.setattr("edge.server.systemd.notify", told.append)
    monkeypatch.setattr("sys.argv", ["edge-run", "--engine", str(plan), "--bind", "tcp://127.0.0.1:*"])
    plug_in("10.3.0").multiprocessors = 4
    status = inspect.unwrap(service.main)()
    unit = (Path(__file__).parents[2] / "deploy/luswin-edge.service").read_text()
    assert f"\nRestartPreventExitStatus={status}\n" in unit
    for text in (capsys.readouterr().err, told[-1]):
        assert "sudo nvpmodel -m 2" in text and "sudo deploy/install.sh --offline" in text

    plug_in("10.3.0").refusal = "cuInit failed: no device"  # a driver that is still starting: try again
    with pytest.raises(UserError, match="no device"):
        inspect.unwrap(service.main)()
