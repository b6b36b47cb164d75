"""The one training loop: for teachers, students, fine-tuning and tuning under INT8."""

import copy
import itertools
import logging
import math
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from edge.measures.metrics import decibels, ratio
from firmware_bridge.errors import UserError
from firmware_bridge.output import atomic_output
from trainer.data.crops import Batch, Crops
from trainer.data.pairs import Pairs
from trainer.data.split import TRAIN, VALIDATION, Split
from trainer.networks import Network
from trainer.objective import Objective, Score
from trainer.optimizer import make_optimizer
from trainer.recipe import Recipe
from trainer.report import Review, write_report
from trainer.schedule import Schedule

RESUME_FILE, SAVE_EVERY_S = "last.ckpt", 60


class Training(lightning.LightningModule):
    """When it ends, `network` holds the weights that did best on validation."""

    def __init__(
        self,
        network: Network,
        store: Pairs,
        split: Split,
        recipe: Recipe,
        folder: Path,
        teacher: Network | None = None,
        on_best: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__()
        self.network, self.recipe, self.folder, self.on_best = network, recipe, folder, on_best
        # In a list, so that frozen networks stay out of the saved state and of gradient exchange.
        self._objective = [Objective(recipe, teacher)]
        pairs = split.part(TRAIN)
        self._crops = Crops(store, pairs, recipe)
        held_out = Crops(store, split.part(VALIDATION) or pairs, recipe)
        self._validation = [
            held_out[number] for number in range(math.ceil(recipe.validation_crops / recipe.batch))
        ]
        self.schedule = Schedule(recipe, epoch_steps=math.ceil(len(pairs) / recipe.batch))
        self.history: list[Review] = []
        self._best_weights: dict[str, Tensor] = {}
        self._losses: list[Tensor] = []

    @property
    def best(self) -> Review:
        return min(self.history, key=lambda review: review["validation_loss"])

    def run(self, started: float, devices: int | str = "auto") -> None:
        """`started` is the `time.monotonic()` from which the recipe's minutes count."""
        self._started = started
        logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
        world, local = (int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
        elastic = TorchElasticEnvironment.detect()
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
        trainer = lightning.Trainer(
            accelerator=accelerator,
            devices=local if elastic else devices,
            num_nodes=world // local if elastic else 1,
            plugins=[TorchElasticEnvironment() if elastic else LightningEnvironment()],
            precision="bf16-mixed" if has_bfloat16(accelerator) else "32-true",
            max_epochs=-1,
            use_distributed_sampler=False,
            barebones=True,
        )
        resume = self.folder / RESUME_FILE
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")  # advice on loaders that does not apply
            try:
                trainer.fit(self, ckpt_path=resume if resume.exists() else None, weights_only=True)
            except SIGTERMException:
                raise KeyboardInterrupt from None
        self.network.load_state_dict(self._best_weights)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return make_optimizer(self.network, self.recipe)

    def train_dataloader(self) -> DataLoader[Batch]:
        world = self.trainer.world_size
        numbers = itertools.count(self.schedule.step * world + self.global_rank, world)
        workers = (
            min(8, (os.cpu_count() or 1) // self.trainer.num_devices) if self.device.type == "cuda" else 0
        )
        return DataLoader(self._crops, None, sampler=numbers, num_workers=workers, pin_memory=workers > 0)

    def on_train_start(self) -> None:
        self._objective[0].to(self.device)
        shape = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self._bar = tqdm(total=1, initial=self.schedule.progress, bar_format=shape, disable=None)
        if not self.history:
            before = time.monotonic()
            self._review()
            self.schedule.overhead_s = 2 * time.monotonic() - before - self._started + 1
        self._tick, self._saved_at = time.monotonic(), self.schedule.seconds

    def training_step(self, batch: Batch, _: int) -> Tensor:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.schedule.learning_rate
        objective = self._objective[0]
        taught = objective.taught(batch, self.schedule.step)
        loss = objective.loss(objective(self.network(batch.frames).float(), taught))
        self._losses.append(loss.detach())
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        schedule, now = self.schedule, time.monotonic()
        schedule.step += 1
        # All processes follow the first one's clock, so that they stop on the same step.
        schedule.seconds = self.trainer.strategy.broadcast(schedule.seconds + now - self._tick)
        self._tick = now
        self._bar.update(schedule.progress - self._bar.n)
        due = schedule.review_is_due(self.history[-1]["step"], self.history[-1]["progress"])
        if due:
            self._review()
            self.trainer.should_stop = schedule.is_over(self.best["step"])
        if due or schedule.seconds - self._saved_at > SAVE_EVERY_S:
            self._saved_at = schedule.seconds
            self._save()

    def on_train_end(self) -> None:
        self._bar.close()

    def _save(self) -> None:
        if not self.trainer.is_global_zero:  # every process must call, but only the first one writes
            return self.trainer.save_checkpoint(self.folder / RESUME_FILE, weights_only=False)
        with atomic_output(self.folder / RESUME_FILE) as draft:
            self.trainer.save_checkpoint(draft, weights_only=False)

    @torch.no_grad()
    def _review(self) -> None:
        self.network.eval()
        totals = torch.zeros(5, device=self.device)
        for stored in self._validation:
            batch = Batch(*(tensor.to(self.device) for tensor in stored))
            clean = self.network(batch.frames).clamp(0, 1)
            score = self._objective[0](clean, batch)
            error = (clean[: len(batch.targets)] - batch.targets).square().mean()
            totals += torch.stack([error, *(part.sum() for part in score)])
        self.network.train()
        error, *parts = totals / len(self._validation)
        score = Score(*parts)
        figures = [self._objective[0].loss(score), error, score.planted, score.kept]
        loss, error, planted, kept = self.trainer.strategy.broadcast(torch.stack(figures).tolist())
        if not math.isfinite(loss):
            raise UserError("Training diverged. Start again in a new folder with a lower --learning-rate.")
        review = {
            "step": self.schedule.step,
            "progress": self.schedule.progress,
            "seconds": self.schedule.seconds,
        }
        review["train_loss"] = torch.stack(self._losses).mean().item() if self._losses else math.nan
        review |= {"validation_loss": loss, "psnr_db": decibels(error), "contrast_kept": ratio(kept, planted)}
        self._losses.clear()
        self.history.append(review)
        if self.best is review:
            self._best_weights = copy.deepcopy(self.network.state_dict())
        if self.trainer.is_global_zero:
            if self.best is review:
                self.on_best()
            samples = [x[: len(batch.targets)].cpu().numpy() for x in (batch.frames, clean, batch.targets)]
            write_report(self.folder, self.history, samples)
            lesions = f", lesions keep {review['contrast_kept']:.0%}" if planted else ""
            tqdm.write(
                f"{review['progress']:4.0%} step {review['step']}: {review['psnr_db']:.3f} dB{lesions}"
            )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        schedule = self.schedule
        checkpoint["run"] = (
            schedule.step,
            schedule.seconds,
            schedule.overhead_s,
            self.history,
            self._best_weights,
        )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        schedule = self.schedule
        schedule.step, schedule.seconds, schedule.overhead_s, self.history, self._best_weights = checkpoint[
            "run"
        ]
        self.print(f"Resuming at step {schedule.step}.")


def has_bfloat16(accelerator: str) -> bool:
    """Emulated, it is many times slower than float32."""
    if accelerator == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
