"""Files that release 0.1 wrote. Its network was a tiny LUSwin, so that they are small.

The run is `luswin-train scans -o run --model tiny --steps 40 --crop 32 --batch 4`, stopped at step 20.
"""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from edge.models import SHIPPED
from trainer.checkpoint import load_checkpoint
from trainer.command import main as luswin_train
from trainer.folder import RunFolder
from trainer.networks import NETWORKS
from trainer.networks.luswin import LUSwin, LUSwinConfig
from trainer.report import read_history

RELEASED = Path(__file__).parents[1] / "released/training"
OPTIONS = ("--model", "tiny", "--steps", 40, "--crop", 32, "--batch", 4, "--devices", 1)


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    config = LUSwinConfig(8, 1, heads=1, mlp_ratio=2, activation="relu")
    monkeypatch.setitem(NETWORKS, "tiny", partial(LUSwin, config))


@pytest.fixture
def stopped(tmp_path):
    """A copy, with the times of its scans, which git does not keep."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    for name, _, changed_ns in json.loads((tmp_path / "run/run.json").read_text())["files"]:
        os.utime(tmp_path / "scans" / name, ns=(changed_ns, changed_ns))
    return tmp_path


@pytest.mark.parametrize("name", ["run/best.ckpt", "model.onnx"])
@torch.no_grad()
def test_its_networks_give_the_pictures_that_they_gave(name):
    frame, result = np.load(RELEASED / "frame_and_result.npy")  # faint speckle, where the gates differ
    network = load_checkpoint(RELEASED / name).network
    np.testing.assert_allclose(network(torch.from_numpy(frame)[None])[0], result, atol=1e-5)


def test_its_unfinished_run_goes_on_with_the_settings_that_it_recorded(stopped, call):
    words = (stopped / "scans", "-o", stopped / "run", *OPTIONS)
    assert "other settings" in call(luswin_train, *words, "--loss", "rms", code=2)
    assert "Resuming at step 20" in call(luswin_train, *words)
    assert [review["step"] for review in read_history(stopped / "run")] == [0, 20, 40]
    recipe = load_checkpoint(stopped / "run/best.ckpt").recipe
    assert (recipe.optimizer, recipe.loss, recipe.slopes, recipe.learning_rate) == ("adamw", "mse", 0, 2e-3)
    assert "already finished" in call(luswin_train, *words)


def test_a_run_from_its_shipped_model_outlives_that_file(stopped):
    record = json.loads((stopped / "run/run.json").read_text())
    record["files"].append([SHIPPED.name, 1, 1])
    (stopped / "run/run.json").write_text(json.dumps(record))
    folder = RunFolder(stopped / "run")
    folder.claim(folder.first_release_recipe(), {}, [*sorted(stopped.glob("scans/*")), SHIPPED], False)
    assert folder.state.exists()
