"""One training run in one folder: from scans to best.ckpt."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch.utilities import rank_zero_only

from edge.graph.metadata import ModelInfo
from edge.models import locate
from firmware_bridge.errors import UserError
from firmware_bridge.output import NO_KIND, checked_output
from firmware_bridge.profile import load_profile
from firmware_bridge.scale import suggesting_window
from trainer.checkpoint import Checkpoint, load_checkpoint
from trainer.data.pairs import Data, Pairs, scans_of, window_of
from trainer.data.split import TEST, TRAIN, Split, split_subjects
from trainer.folder import RunFolder
from trainer.loop import Training
from trainer.networks import build_network
from trainer.recipe import Recipe

SIGNAL_MARGIN = 0.15


@dataclass(frozen=True)
class Run:
    data: Data
    folder: Path
    recipe: Recipe = field(default_factory=Recipe)
    teacher: str | Path | None = None
    init: str | Path | None = None
    profile: Path | None = None
    held_out: Mapping[str, str] = field(default_factory=dict)  # a subject's part of the split
    label: str = ""  # names the data in the model's ID
    replace: bool = False  # whatever else the folder holds under a run's names

    def train(self, started: float | None = None, devices: int | str = "auto") -> Path:
        """Start or resume it, and return its best checkpoint."""
        started = started or time.monotonic()
        say = rank_zero_only(print)
        torch.manual_seed(self.recipe.seed)
        teacher = load_checkpoint(self.teacher) if self.teacher else None
        init = load_checkpoint(self.init) if self.init else None
        if init and init.info.variant != self.recipe.model:
            raise UserError(
                f"{self.init} is a {init.info.variant}, not a {self.recipe.model}. Leave out --model."
            )
        network = init.network if init else build_network(self.recipe.model)
        parents = [parent.info for parent in (teacher, init) if parent]
        profile = load_profile(self.profile)
        folder = RunFolder(self.folder)
        with suggesting_window(parents[-1].window_db if parents else None):
            scans = scans_of(self.data, profile)
            folder.claim(self.recipe, self.held_out, [*scans, *self._other_inputs()], self.replace)
            if folder.is_finished(self.recipe):
                say(f"This run has already finished: {folder.best}")
                return folder.best
            store = Pairs(scans, folder.pairs, profile)
        if folder.best.exists():  # it knows what its parents saw, even if a release has since changed them
            parents.append(load_checkpoint(folder.best).info)
        split = split_subjects(store.all, parents, self.held_out)
        say(split.describe())
        with checked_output(folder.split, NO_KIND, replace=True) as draft:
            draft.write_text(json.dumps(split.subjects, indent=1))

        info = describe_model(self.recipe.model, split, parents, self.label)
        checkpoint = Checkpoint(network, info, self.recipe)
        save_best = partial(checkpoint.save, folder.best)
        taught_by = teacher.network if teacher else None
        training = Training(network, store, split, self.recipe, self.folder, taught_by, save_best, bool(init))
        training.run(started, devices)
        if training.trainer.is_global_zero:
            save_best()
            folder.finish()
            best = training.best
            if init:
                say(training.compared_with_start())
            if init and not best["step"]:
                say(f"{folder.best} holds the starting weights.")
            else:
                say(f"Best on validation: {best['psnr_db']:.2f} dB at step {best['step']}: {folder.best}")
        return folder.best

    def _other_inputs(self) -> list[Path]:
        models = [locate(name) for name in (self.teacher, self.init) if name]
        return [*models, self.profile] if self.profile else models


def describe_model(variant: str, split: Split, parents: Sequence[ModelInfo], label: str = "") -> ModelInfo:
    pairs = split.part(TRAIN)
    signal_range = {}
    for name in pairs[0].signal:
        low, high = np.percentile([pair.signal[name] for pair in pairs], (0.5, 99.5)).tolist()
        signal_range[name] = [low * (1 - SIGNAL_MARGIN) - 0.01, high * (1 + SIGNAL_MARGIN) + 0.01]
    seen, scans = split.record(parents)
    return ModelInfo(
        id=label or f"{sum(part != TEST for part in split.subjects.values())}subjects",
        variant=variant,
        window_db=window_of(pairs),
        signal_range=signal_range,
        seen=seen,
        split=scans,
    )
