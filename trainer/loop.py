"""The one training loop: for teachers, students, fine-tuning and tuning under INT8."""

import copy
import itertools
import math
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from firmware_bridge.console import unfiltered
from firmware_bridge.errors import UserError
from trainer.data.crops import Batch, Crops
from trainer.data.pairs import Pairs
from trainer.data.split import Split
from trainer.hardware import loader_count, make_trainer
from trainer.networks import Network
from trainer.objective import Objective
from trainer.optimizer import make_optimizer
from trainer.recipe import Recipe
from trainer.report import compare_with_start, describe, write_report
from trainer.schedule import Schedule
from trainer.validation import Review, Validation, best_of

RESUME_FILE, SAVE_EVERY_S = "last.ckpt", 60
BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Training(lightning.LightningModule):
    """When it ends, `network` holds the weights that did best on validation.

    In `fine_tuning` those are never worse than the ones that it came with. Without a `folder` it writes
    nothing, and cannot be resumed.
    """

    def __init__(
        self,
        network: Network,
        store: Pairs,
        split: Split,
        recipe: Recipe,
        folder: Path | None,
        teacher: Network | None = None,
        on_best: Callable[[], None] = lambda: None,
        fine_tuning: bool = False,
    ) -> None:
        super().__init__()
        self.network = network
        self.recipe = recipe
        self.folder = folder
        self.on_best = on_best
        self.fine_tuning = fine_tuning
        # In a list, so that frozen networks stay out of the saved state and of gradient exchange.
        self._objective = [Objective(recipe, teacher)]
        learned, validated = split.for_training()
        self._crops = Crops(store, learned, recipe)
        self._validation = Validation(store, validated, recipe)
        self.schedule = Schedule(recipe, epoch_steps=math.ceil(len(learned) / recipe.batch))
        self.history: list[Review] = []
        self._contenders: list[Review] = []  # the start, the best before any restart, and all since
        self._best_weights: dict[str, Tensor] = {}
        self._losses: list[Tensor] = []

    @property
    def best(self) -> Review:
        return best_of(self._contenders, self.fine_tuning)

    def compared_with_start(self) -> str:
        return compare_with_start(self._contenders[0], self.best, self.history[-1])

    def run(self, started: float, devices: int | str = "auto") -> None:
        """`started` is the `time.monotonic()` from which the recipe's minutes count."""
        self._started = started
        trainer = make_trainer(devices)
        state = self.folder / RESUME_FILE if self.folder and (self.folder / RESUME_FILE).exists() else None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")  # advice on loaders that does not apply
            try:
                trainer.fit(self, ckpt_path=state, weights_only=True)
            except SIGTERMException:
                raise KeyboardInterrupt from None
        self.network.load_state_dict(self._best_weights)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimizer(self.network, self.recipe)

    def train_dataloader(self) -> DataLoader[Batch]:
        world = self.trainer.world_size
        numbers = itertools.count(self.schedule.step * world + self.global_rank, world)
        workers = loader_count(self.trainer)
        return DataLoader(self._crops, None, sampler=numbers, num_workers=workers, pin_memory=workers > 0)

    def on_train_start(self) -> None:
        self._objective[0].to(self.device)
        if not self.history:
            before = time.monotonic()
            self._show(self._review())
            self.schedule.overhead_s = 2 * time.monotonic() - before - self._started + 1
        self._bar = tqdm(
            total=1,
            initial=self.schedule.progress,
            bar_format=BAR,
            file=unfiltered(sys.stderr),
            disable=None if self.trainer.is_global_zero else True,
        )
        self._tick = time.monotonic()
        self._saved_at = self.schedule.seconds

    def training_step(self, batch: Batch, _: int) -> Tensor:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.schedule.learning_rate
        objective = self._objective[0]
        taught = objective.taught(batch, self.schedule.step)
        loss = objective.loss(objective(self.network(batch.frames).float(), taught))
        self._losses.append(loss.detach())
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        schedule = self.schedule
        now = time.monotonic()
        schedule.step += 1
        # All processes follow the first one's clock, so that they stop on the same step.
        schedule.seconds = self.trainer.strategy.broadcast(schedule.seconds + now - self._tick)
        self._tick = now
        self._bar.update(min(1, schedule.progress) - self._bar.n)
        if schedule.review_is_due(self.history[-1]["step"], self.history[-1]["progress"]):
            samples = self._review()
            self._save()  # first, so that a run which shows progress can always be resumed
            self._bar.clear()
            self._show(samples)
            self.trainer.should_stop = schedule.is_over(self.best["step"])
        elif schedule.seconds - self._saved_at > SAVE_EVERY_S:
            self._save()

    def on_train_end(self) -> None:
        self._bar.close()

    def _save(self) -> None:
        self._saved_at = self.schedule.seconds
        if self.folder:  # every process must call, but only the first one writes
            self.trainer.save_checkpoint(self.folder / RESUME_FILE, weights_only=False)

    def _review(self) -> list[np.ndarray]:
        """Adds to the history, and returns samples."""
        schedule = self.schedule
        review = {"step": schedule.step, "progress": schedule.progress, "seconds": schedule.seconds}
        review["train_loss"] = torch.stack(self._losses).mean().item() if self._losses else math.nan
        self._losses.clear()
        self.history.append(review)
        return self._contend(review)

    def _contend(self, review: Review) -> list[np.ndarray]:
        """Completes the review with the present weights' figures, and keeps them if they are the best."""
        figures, samples = self._validation.measure(self.network, self._objective[0])
        review.update(self.trainer.strategy.broadcast(figures))
        if not math.isfinite(review["validation_loss"]):
            raise UserError("Training diverged. Start again in a new folder with a lower --learning-rate.")
        self._contenders.append(review)
        if self.best is review:
            self._best_weights = copy.deepcopy(self.network.state_dict())
        return samples

    def _show(self, samples: list[np.ndarray]) -> None:
        if not self.trainer.is_global_zero:
            return
        review = self.history[-1]
        if self.best is review:
            self.on_best()
        if self.folder:
            write_report(self.folder, self.history, samples)
        print(f"{review['progress']:4.0%} step {review['step']}: {describe(review)}", flush=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        schedule = self.schedule
        checkpoint["best_step"] = self.best["step"]
        checkpoint["run"] = (
            schedule.step,
            schedule.seconds,
            schedule.overhead_s,
            self.history,
            self._best_weights,
        )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Called while the network still has its starting weights."""
        step, seconds, overhead_s, history, best_weights = checkpoint["run"]
        self.schedule = Schedule(self.recipe, self.schedule.epoch_steps, step, seconds, overhead_s)
        self.history = history
        best_step = checkpoint.get("best_step", best_of(history, fine_tuning=False)["step"])
        # Both are measured again, since the release that began the run may have measured otherwise.
        self._contend({"step": 0})
        self.network.load_state_dict(best_weights)
        self._contend({"step": best_step})
        self.print(f"Resuming at step {step}.")

    def on_train_batch_start(self, *_: Any) -> int | None:
        """A run that was stopped just after its last step takes no other."""
        if self.schedule.progress >= 1:
            self.trainer.should_stop = True
            return -1
        return None
