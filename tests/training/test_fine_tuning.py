import math
import shutil
from dataclasses import replace

import pytest
import tifffile
import torch

from edge import Denoiser
from firmware_bridge.source import content_hash
from quantize.adapt_command import main as luswin_adapt
from trainer.checkpoint import load_checkpoint
from trainer.recipe import Recipe
from trainer.report import read_history
from trainer.run import Run
from trainer.validation import best_of

SHORT = Recipe("c32-fast", steps=15, crop=32, batch=4, validation_crops=8)


def review(loss, psnr_db, kept):
    return {"validation_loss": loss, "psnr_db": psnr_db, "contrast_kept": kept}


@pytest.mark.parametrize(
    ("start_keeps", "later", "wins"),
    [
        (0.91, review(0.9, 30.5, 0.90), True),
        (0.91, review(0.9, 30.5, 0.67), False),
        (0.91, review(0.9, 29.9, 0.91), False),
        (0.91, review(1.1, 30.5, 0.91), False),
        (0.99, review(0.9, 33.0, 0.88), True),
        (0.70, review(0.9, 30.5, 0.66), False),
        (0.70, review(0.9, 29.9, 0.85), True),
        (math.nan, review(0.9, 30.5, math.nan), True),
        (math.nan, review(0.9, 29.5, math.nan), False),
    ],
)
def test_a_step_must_beat_the_start_on_error_and_on_lesions(start_keeps, later, wins):
    assert (best_of([review(1, 30, start_keeps), later], fine_tuning=True) is later) == wins


def test_a_run_that_fades_lesions_hands_back_its_start(tmp_path, volumes, write_scan, capsys):
    frames = tifffile.imread(volumes / "arm0.tif") / 255
    smeared = frames.mean(2, keepdims=True) + 0 * frames  # a truth that rewards erasing every lesion
    scan = write_scan(tmp_path / "scan.h5", frames[None].astype("f4"), smeared)
    best = Run(scan, tmp_path / "run", replace(SHORT, lesions=0), init="shipped-fast").train(devices=1)
    first, last = read_history(tmp_path / "run")
    assert last["validation_loss"] < first["validation_loss"]
    said = capsys.readouterr().out
    assert "faded lesions" in said
    assert "Best" not in said
    ours, theirs = (load_checkpoint(name).network.state_dict() for name in (best, "shipped-fast"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_fine_tuning_by_the_clock(lab, tmp_path, capsys):
    best = Run(lab, tmp_path, replace(SHORT, minutes=0.01), init="shipped-fast").train(devices=1)
    first, *_, last = read_history(tmp_path)
    assert last["progress"] == 1
    assert first["psnr_db"] > 24  # it starts from a trained model
    assert "starting model" in capsys.readouterr().out
    assert set(load_checkpoint(best).info.seen) > set(load_checkpoint("shipped-fast").info.seen)


def test_one_command_goes_from_a_labs_files_to_an_audited_model(volumes, tmp_path, call):
    model = tmp_path / "my.onnx"
    said = call(luswin_adapt, volumes, "-o", model, "--init", "shipped-fast", "--steps", 3, code=None)
    assert "neighbouring frames serve as the truth" in said
    assert "starting model" in said
    assert "passed its audit" in said or "failed its audit" in said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my.html", "my.onnx"]
    with Denoiser(model) as denoiser:
        info = denoiser.model
    assert info.precision == "int8"
    assert info.id in (tmp_path / "my.html").read_text()
    unseen = [path for path in volumes.iterdir() if content_hash(tifffile.imread(path)[0]) not in info.seen]
    assert [f"Kept aside for the audit: {path.name}." in said for path in unseen] == [True]


@pytest.mark.parametrize("name", ["my.onnx", "my.html"])
def test_it_refuses_to_replace_a_labs_file_before_it_trains(volumes, tmp_path, call, name):
    shutil.copy(volumes / "arm0.tif", tmp_path / name)
    said = call(luswin_adapt, volumes, "-o", tmp_path / "my.onnx", "--init", "shipped-fast", code=2)
    assert "--replace" in said
    assert "step 0" not in said
    assert (tmp_path / name).read_bytes() == (volumes / "arm0.tif").read_bytes()
