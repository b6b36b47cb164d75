import csv
import json
import os
import re
import socket
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download

from edge import Denoiser
from edge.models import SHIPPED
from firmware_bridge.errors import UserError
from tests.bridge.servers import eventually
from trainer.checkpoint import load_checkpoint
from trainer.perceptual import PerceptualLoss
from trainer.recipe import PRESETS, Recipe
from trainer.run import Run
from trainer.schedule import Schedule

TINY = Recipe(steps=60, crop=32, batch=4)
TINY_OPTIONS = ("--steps", 60, "--crop", 32, "--batch", 4)


def history(folder):
    with (folder / "history.csv").open() as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


def same_weights(one, other):
    ours, theirs = (load_checkpoint(path).network.state_dict() for path in (one, other))
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.fixture(scope="module")
def trained(lab, tmp_path_factory):
    return Run(lab, tmp_path_factory.mktemp("run"), TINY).train(devices=1)


def test_training_learns_and_leaves_only_private_results(trained):
    reviews = history(trained.parent)
    assert reviews[-1]["step"] == 60
    assert reviews[-1]["psnr_db"] > reviews[0]["psnr_db"] + 0.1
    files = {path.name: path.stat().st_mode & 0o077 for path in trained.parent.iterdir()}
    assert files == dict.fromkeys(
        ["best.ckpt", "curves.png", "samples.png", "history.csv", "split.json", "run.json"], 0
    )
    assert b"atient" not in trained.read_bytes()


def test_a_killed_run_resumes_to_the_same_weights(lab, trained, tmp_path, capsys):
    with subprocess.Popen(
        list(map(str, ["luswin-train", lab, "-o", tmp_path, "--devices", 1, *TINY_OPTIONS]))
    ) as job:
        eventually(lambda: (tmp_path / "last.ckpt").exists(), 120)
        job.kill()
    resumed = Run(lab, tmp_path, TINY).train(devices=1)
    assert "Resuming at step" in capsys.readouterr().out
    assert same_weights(resumed, trained)


def test_a_finished_run_is_never_overwritten(lab, trained):
    before = trained.read_bytes()
    Run(lab, trained.parent, TINY).train()
    with pytest.raises(UserError, match="new folder"):
        Run(lab, trained.parent, replace(TINY, seed=1)).train()
    assert trained.read_bytes() == before


def test_a_run_from_before_the_seams_setting_still_opens(lab, trained, tmp_path):
    settings = json.loads((trained.parent / "run.json").read_text())
    stored = torch.load(trained, weights_only=True)
    del settings["seams"], stored["recipe"]["seams"]
    (tmp_path / "run.json").write_text(json.dumps(settings))
    torch.save(stored, tmp_path / "best.ckpt")
    assert same_weights(Run(lab, tmp_path, TINY).train(), trained)


def test_student_and_quantizer_inherit_the_split(lab, trained, tmp_path, run):
    recipe = replace(TINY, steps=20, seed=1)
    student = Run(lab, tmp_path / "student", recipe, teacher=trained).train(devices=1)
    assert not same_weights(student, Run(lab, tmp_path / "alone", recipe).train(devices=1))
    assert (student.parent / "split.json").read_text() == (trained.parent / "split.json").read_text()

    model = tmp_path / "luswin_int8.onnx"
    said = run(
        "luswin-quantize", student, "--calibrate", lab, "-o", model, "--tolerance=-1", "--steps", 20
    ).stdout
    calibrated, tuned = map(float, re.findall(r"cost (\S+) dB", said))
    assert tuned < calibrated + 0.01 < 0.06
    with Denoiser(model) as denoiser:
        info = denoiser.model
    assert re.fullmatch(r"\w{8}-c32b3-5subjects-\d{8}", info.id)
    assert (info.window_db, len(info.seen), info.split) == ([-9, 46], 10, load_checkpoint(trained).info.split)
    assert b"atient" not in model.read_bytes()
    run("edge-eval", lab, "--engine", model, "--json", tmp_path / "audit.json", code=None)
    assert info.id in (tmp_path / "audit.json").read_text()


def test_fine_tuning_the_shipped_model_by_the_clock(lab, tmp_path):
    best = Run(lab, tmp_path, replace(TINY, minutes=0.04), init="shipped").train(time.monotonic(), devices=1)
    first, *_, last = history(tmp_path)
    assert last["progress"] == 1
    assert first["psnr_db"] > 24  # it starts from a trained model
    assert set(load_checkpoint(best).info.seen) > set(load_checkpoint(SHIPPED).info.seen)


def test_the_clock_completes_the_schedule():
    schedule = Schedule(Recipe(minutes=1), epoch_steps=1, overhead_s=10)
    rates = [replace(schedule, seconds=seconds).learning_rate for seconds in (0, 2, 25, 50)]
    assert rates == pytest.approx([1e-4, 2e-3, 1e-3, 0], abs=1e-5)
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
    assert history(tmp_path)[-1]["step"] == 60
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
    recipe = replace(Recipe(**PRESETS["paper"]), vgg=name, steps=2, crop=32, batch=2, validation_crops=2)
    Run(lab, tmp_path, recipe).train(devices=1)
    first = history(tmp_path)[0]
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
