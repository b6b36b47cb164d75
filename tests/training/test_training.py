import json
import os
import re
import resource
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from lightning.pytorch.utilities.exceptions import SIGTERMException

from edge import Denoiser
from firmware_bridge.errors import UserError
from firmware_bridge.simulator import SimulatedSkin
from quantize.adapt_command import main as luswin_adapt
from quantize.command import main as luswin_quantize
from trainer.checkpoint import load_checkpoint
from trainer.command import main as luswin_train
from trainer.loop import Training
from trainer.perceptual import PerceptualLoss
from trainer.recipe import PRESETS, Recipe
from trainer.report import read_history
from trainer.run import Run
from trainer.schedule import Schedule

TINY = Recipe("c32-fast", steps=40, crop=32, batch=4)
TINY_OPTIONS = ("--model", "c32-fast", "--steps", 40, "--devices", 1, "--crop", 32, "--batch", 4)


def same_weights(one, other):
    ours, theirs = (load_checkpoint(path).network.state_dict() for path in (one, other))
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.fixture(scope="module")
def trained(lab, tmp_path_factory):
    return Run(lab, tmp_path_factory.mktemp("run"), TINY).train(devices=1)


def test_training_learns_and_leaves_only_private_results(trained):
    reviews = read_history(trained.parent)
    assert reviews[-1]["step"] == 40
    assert reviews[-1]["psnr_db"] > reviews[0]["psnr_db"] + 0.1
    files = {path.name: path.stat().st_mode & 0o077 for path in trained.parent.iterdir()}
    assert files == dict.fromkeys(
        ["best.ckpt", "curves.png", "samples.png", "history.csv", "split.json", "run.json"], 0
    )
    assert b"atient" not in trained.read_bytes()


@pytest.fixture
def stop_at(monkeypatch):
    """Interrupts a run once, just after it has reported that step."""

    def arrange(step):
        show = Training._show

        def show_and_stop(training, samples):
            show(training, samples)
            if training.schedule.step == step:
                monkeypatch.setattr(Training, "_show", show)
                raise SIGTERMException

        monkeypatch.setattr(Training, "_show", show_and_stop)

    return arrange


@pytest.mark.parametrize("step", [0, 20, 40])
def test_a_stopped_run_resumes_under_muon_to_the_same_weights_even_without_its_pairs(
    lab, trained, tmp_path, call, stop_at, step
):
    stop_at(step)
    call(luswin_train, lab, "-o", tmp_path, *TINY_OPTIONS, code=130)
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.iterdir())
    shutil.rmtree(tmp_path / ".pairs")
    said = call(luswin_train, lab, "-o", tmp_path, *TINY_OPTIONS)
    assert (f"Resuming at step {step}" in said) == bool(step)
    assert load_checkpoint(trained).recipe.optimizer == "muon"
    assert same_weights(tmp_path / "best.ckpt", trained)
    assert read_history(tmp_path)[-1]["step"] == 40


def test_a_run_that_lost_its_state_is_not_called_finished(lab, trained, tmp_path):
    shutil.copytree(trained.parent, tmp_path, dirs_exist_ok=True)
    rows = (tmp_path / "history.csv").read_text().splitlines()
    (tmp_path / "history.csv").write_text("\n".join(rows[:-1]))
    with pytest.raises(UserError, match=r"stopped at step 20.*--init"):
        Run(lab, tmp_path, TINY).train()
    assert (tmp_path / "best.ckpt").read_bytes() == trained.read_bytes()


@pytest.mark.parametrize("name", ["run.json", "last.ckpt", "history.csv", "samples.png", "split.json"])
def test_a_labs_own_file_under_one_of_a_runs_names_is_kept(lab, tmp_path, call, name):
    (tmp_path / name).write_text("{}")
    assert "--replace" in call(luswin_train, lab, "-o", tmp_path, *TINY_OPTIONS, code=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "{}"}


def test_replace_starts_again_with_the_options_given(lab, trained, tmp_path, call):
    shutil.copytree(trained.parent, tmp_path, dirs_exist_ok=True)
    changes = ("--steps", 1, "--optimizer", "adamw", "--slopes", 0, "--replace")
    call(luswin_train, lab, "-o", tmp_path, *TINY_OPTIONS, *changes)
    assert load_checkpoint(tmp_path / "best.ckpt").recipe == replace(
        TINY, steps=1, optimizer="adamw", slopes=0
    )


@pytest.mark.parametrize(
    ("room", "name"), [(100_000, "pairs.u16"), (300_000, "best.ckpt"), (900_000, "last.ckpt")]
)
def test_a_full_disk_is_called_that(lab, tmp_path, call, room, name):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        said = call(luswin_train, lab, "-o", tmp_path, *TINY_OPTIONS, "--steps", 1, code=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert re.search(f"{name}: .* Make room", said)
    assert not list(tmp_path.rglob(f"*{Path(name).stem}.*{Path(name).suffix}"))


def test_a_finished_run_is_never_overwritten(lab, trained):
    before = trained.read_bytes()
    Run(lab, trained.parent, TINY).train()
    with pytest.raises(UserError, match="new folder"):
        Run(lab, trained.parent, replace(TINY, seed=1)).train()
    assert trained.read_bytes() == before


def test_student_and_quantizer_inherit_the_split(lab, trained, tmp_path, call):
    student = Run(lab, tmp_path / "student", TINY, teacher=trained).train(devices=1)
    assert not same_weights(student, trained)
    assert (student.parent / "split.json").read_text() == (trained.parent / "split.json").read_text()

    model = tmp_path / "luswin_int8.onnx"
    said = call(luswin_quantize, student, "--calibrate", lab, "-o", model, "--tolerance=-1", "--steps", 20)
    calibrated, tuned = map(float, re.findall(r"cost (\S+) dB", said))
    assert tuned < calibrated + 0.01 < 0.06
    with Denoiser(model) as denoiser:
        info = denoiser.model
    assert re.fullmatch(r"\w{8}-c32-fast-5subjects-\d{8}", info.id)
    assert (info.window_db, len(info.seen), info.split) == ([-9, 46], 10, load_checkpoint(trained).info.split)
    assert b"atient" not in model.read_bytes()


def test_the_quantizer_keeps_a_foreign_model(lab, trained, tmp_path, passthrough, call):
    out = Path(shutil.copy(passthrough, tmp_path))
    assert "--replace" in call(luswin_quantize, trained, "--calibrate", lab, "-o", out, code=2)
    assert out.read_bytes() == passthrough.read_bytes()


def test_the_models_own_window_is_the_one_suggested(trained, tmp_path, call):
    scan = tmp_path / "decibels.npy"
    np.save(scan, 55 * SimulatedSkin((64, 80)).scan(repeats=3).repeats - 3)
    for main, *words in (
        (luswin_train, scan, "--init", trained, "-o", tmp_path / "run"),
        (luswin_quantize, trained, "--calibrate", scan, "-o", tmp_path / "my.onnx"),
        (luswin_adapt, scan, "--init", trained, "-o", tmp_path / "my.onnx"),
    ):
        assert "window_db = [-9, 46]" in call(main, *words, code=2)


def test_the_clock_completes_the_schedule():
    schedule = Schedule(Recipe(minutes=1), epoch_steps=1, overhead_s=10)
    rates = [replace(schedule, seconds=seconds).learning_rate for seconds in (0, 2, 25, 50)]
    assert rates == pytest.approx([2e-4, 4e-3, 2e-3, 0], abs=2e-5)
    assert [replace(schedule, seconds=seconds).is_over(0) for seconds in (49, 50)] == [False, True]


def test_the_papers_recipe_stops_fifty_epochs_after_its_best():
    schedule = Schedule(Recipe(**PRESETS["paper"]), epoch_steps=10)
    assert schedule.learning_rate == 1e-4
    assert [replace(schedule, step=step).is_over(best_step=100) for step in (599, 600)] == [False, True]


def test_two_processes_under_torchrun(lab, trained, tmp_path, run):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = (
        "torchrun",
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        port,
        "--no-python",
    )
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    said = run(*launcher, "luswin-train", lab, "-o", tmp_path, *TINY_OPTIONS, env=environment).stdout
    assert said.count("Best on validation") == 1
    assert read_history(tmp_path)[-1]["step"] == 40
    assert json.loads((tmp_path / "run.json").read_text())["batch"] == 4
    assert not same_weights(tmp_path / "best.ckpt", trained)  # the second process's crops counted


def test_the_papers_recipe_with_vgg_from_the_hub_and_from_a_folder(lab, tmp_path):
    name = "timm/vgg16.tv_in1k"
    try:
        folder = Path(hf_hub_download(name, "model.safetensors")).parent
    except Exception as error:
        pytest.skip(f"{name} did not download: {error}")
    loss, picture = PerceptualLoss(str(folder)), torch.rand(1, 32, 32, generator=torch.manual_seed(0))
    assert loss(picture, picture) == 0 < loss(picture * 0.9, picture) < loss(picture * 0.2, picture)
    assert loss.features(picture.expand(3, -1, -1)).shape == (512, 2, 2)
    recipe = replace(
        Recipe(**PRESETS["paper"]), model="c32-fast", vgg=name, steps=2, crop=32, batch=2, validation_crops=2
    )
    Run(lab, tmp_path, recipe).train(devices=1)
    first = read_history(tmp_path)[0]
    assert first["validation_loss"] > 1.01 * 10 ** (-first["psnr_db"] / 10)
    with pytest.raises(UserError, match="No VGG weights"):
        PerceptualLoss(str(tmp_path))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_checkpoints_that_are_not_ours_are_refused_unrun(trained, tmp_path):
    torch.save({"format": 1, "weights": Trap(tmp_path / "ran")}, tmp_path / "trap.ckpt")
    (tmp_path / "cut.ckpt").write_bytes(trained.read_bytes()[:50_000])
    (tmp_path / "text.ckpt").write_text("hello")
    for name in ("trap", "cut", "text"):
        with pytest.raises(UserError, match="not a whole checkpoint"):
            load_checkpoint(tmp_path / f"{name}.ckpt")
    assert not (tmp_path / "ran").exists()
