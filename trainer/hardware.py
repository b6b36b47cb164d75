"""A Lightning trainer for whatever this machine has."""

import logging
import os
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO

from trainer.checkpoint import save_tensors

MOST_LOADERS = 8


class _PrivateStates(TorchCheckpointIO):
    """Lightning's own writes by way of the temporary folder, for everyone to read."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        save_tensors(checkpoint, Path(path))


def make_trainer(devices: int | str) -> lightning.Trainer:
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    machines = 1
    under_torchrun = TorchElasticEnvironment.detect()
    if under_torchrun:
        devices = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        machines = int(os.environ.get("WORLD_SIZE", 1)) // devices
    return lightning.Trainer(
        accelerator=accelerator,
        devices=devices,
        num_nodes=machines,
        plugins=[TorchElasticEnvironment() if under_torchrun else LightningEnvironment(), _PrivateStates()],
        precision="bf16-mixed" if has_bfloat16(accelerator) else "32-true",
        max_epochs=-1,
        use_distributed_sampler=False,
        barebones=True,
    )


def loader_count(trainer: lightning.Trainer) -> int:
    """Processes that cut crops for each GPU. On a CPU they would only take cores from the network."""
    if trainer.strategy.root_device.type != "cuda":
        return 0
    return min(MOST_LOADERS, (os.cpu_count() or 1) // trainer.num_devices)


def has_bfloat16(accelerator: str) -> bool:
    """Emulated, it is many times slower than float32."""
    if accelerator == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
