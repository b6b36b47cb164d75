"""One training run in one folder: from scans to best.ckpt."""

import json
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch.utilities import rank_zero_only

from edge.graph.metadata import ModelInfo
from edge.models import locate
from firmware_bridge.errors import UserError
from firmware_bridge.output import atomic_output
from firmware_bridge.profile import load_profile
from firmware_bridge.readers.finding import find_scans
from trainer.checkpoint import Checkpoint, load_checkpoint
from trainer.data.pairs import Pairs, window_of
from trainer.data.split import TEST, TRAIN, Split, split_subjects
from trainer.loop import RESUME_FILE, Training
from trainer.networks import build_network
from trainer.recipe import Recipe

SIGNAL_MARGIN = 0.15


@dataclass(frozen=True)
class Run:
    data: Path
    folder: Path
    recipe: Recipe = field(default_factory=Recipe)
    teacher: str | Path | None = None
    init: str | Path | None = None
    profile: Path | None = None
    held_out: Mapping[str, str] = field(default_factory=dict)  # a subject's part of the split
    label: str = ""  # names the data in the model's ID

    def train(self, started: float | None = None, devices: int | str = "auto") -> Path:
        """Start or resume it, and return its best checkpoint."""
        started = started or time.monotonic()
        say = rank_zero_only(print)
        best, cache = self.folder / "best.ckpt", self.folder / ".pairs"
        torch.manual_seed(self.recipe.seed)
        teacher, init = (load_checkpoint(name) if name else None for name in (self.teacher, self.init))
        if init and init.info.variant != self.recipe.model:
            raise UserError(
                f"{self.init} is a {init.info.variant}, not a {self.recipe.model}. Leave out --model."
            )
        network = init.network if init else build_network(self.recipe.model)
        self._claim_folder(best, cache)
        if best.exists() and not cache.exists():
            say(f"This run has already finished: {best}")
            return best

        store = Pairs(self.data, cache, load_profile(self.profile))
        parents = [parent.info for parent in (teacher, init) if parent]
        split = split_subjects(store.all, parents, self.held_out)
        say(split.describe())
        with atomic_output(self.folder / "split.json") as draft:
            draft.write_text(json.dumps(split.subjects, indent=1))
        checkpoint = Checkpoint(network, self._describe(split, parents), self.recipe)
        taught_by = teacher.network if teacher else None
        training = Training(
            network, store, split, self.recipe, self.folder, taught_by, lambda: checkpoint.save(best)
        )
        training.run(started, devices)
        if training.trainer.is_global_zero:
            checkpoint.save(best)
            shutil.rmtree(cache)
            (self.folder / RESUME_FILE).unlink()
            say("Best on validation: {psnr_db:.2f} dB at step {step}: {0}".format(best, **training.best))
        return best

    def _claim_folder(self, best: Path, cache: Path) -> None:
        """A folder with weights in it goes on only with the same settings and the same input files."""
        inputs = [*find_scans(self.data), *(locate(name) for name in (self.teacher, self.init) if name)]
        files = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in (*inputs, self.profile) if p]
        settings = json.dumps({**asdict(self.recipe), "held_out": self.held_out, "files": files})
        record = self.folder / "run.json"
        # Only what it recorded counts: a run from an earlier release knows fewer settings.
        if record.exists() and json.loads(record.read_text()).items() <= json.loads(settings).items():
            return
        if best.exists():
            raise UserError(f"{self.folder} holds a run with other settings or data. Give -o a new folder.")
        if record.exists():
            shutil.rmtree(cache, ignore_errors=True)
        with atomic_output(record) as draft:
            draft.write_text(settings)

    def _describe(self, split: Split, parents: Sequence[ModelInfo]) -> ModelInfo:
        pairs = split.part(TRAIN)
        signal_range = {}
        for name in pairs[0].signal:
            low, high = np.percentile([pair.signal[name] for pair in pairs], (0.5, 99.5)).tolist()
            signal_range[name] = [low * (1 - SIGNAL_MARGIN) - 0.01, high * (1 + SIGNAL_MARGIN) + 0.01]
        seen, scans = split.record(parents)
        return ModelInfo(
            id=self.label or f"{sum(part != TEST for part in split.subjects.values())}subjects",
            variant=self.recipe.model,
            window_db=window_of(pairs),
            signal_range=signal_range,
            seen=seen,
            split=scans,
        )
