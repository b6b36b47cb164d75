"""Every choice that shapes a training run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from firmware_bridge.errors import UserError

CHOICES = {"optimizer": ("muon", "adamw"), "loss": ("rms", "mse", "mae", "bce", "tear")}
WHOLE_NUMBERS = {
    "steps": (1, math.inf),
    "crop": (32, 1024),
    "batch": (1, math.inf),
    "patience_epochs": (1, math.inf),
    "reviews": (1, math.inf),
    "validation_crops": (1, math.inf),
    "seed": (0, 2**63 - 1),
}
AMOUNTS = {
    "minutes": (1e-6, math.inf),
    "learning_rate": (1e-12, math.inf),
    "weight_decay": (0, math.inf),
    "slopes": (0, math.inf),
    "perceptual": (0, math.inf),
    "lesions": (0, math.inf),
    "seams": (0, math.inf),
    "teacher_share": (0, 1),
    "added_noise": (0, 1),
    "rotation_degrees": (0, 180),
    "zoom": (0, 0.9),
}
MAY_BE_NONE = ("minutes", "patience_epochs")
FIRST_RELEASE = {"optimizer": "adamw", "slopes": 0.0}  # what 0.1 did, and did not record


@dataclass(frozen=True)
class Recipe:
    model: str = "c32b3"
    steps: int = 10_000
    minutes: float | None = None  # takes the place of `steps`
    crop: int = 128
    batch: int = 8  # for each process
    learning_rate: float = 4e-3
    cosine: bool = True  # warm up, then anneal to zero; otherwise the rate is constant
    weight_decay: float = 0.05
    patience_epochs: int | None = None
    optimizer: str = "muon"
    loss: str = "rms"
    slopes: float = 1.0  # weight of the same loss on the steps between pixels, which keeps flat tissue smooth
    perceptual: float = 0.0  # weight of the VGG feature loss
    vgg: str = "timm/vgg19.tv_in1k"
    lesions: float = 1.0  # weight of the contrast that planted lesions lose
    seams: float = 0.3  # weight of the steps that show the network's grid
    teacher_share: float = 0.5  # of the target, where there is a teacher
    flips: bool = True  # sideways; without them a network learns any offset between input and truth
    added_noise: float = 0.0  # largest standard deviation, in 0..1
    rotation_degrees: float = 0.0
    zoom: float = 0.0
    reviews: int = 12  # validations in a run
    validation_crops: int = 64
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise UserError(f"There is no {name} called {value!r}. Choose from {', '.join(choices)}.")
        for name, (least, most) in (WHOLE_NUMBERS | AMOUNTS).items():
            value = getattr(self, name)
            if value is None and name in MAY_BE_NONE:
                continue
            is_whole = name in WHOLE_NUMBERS
            is_number = isinstance(value, int if is_whole else int | float)
            if not (is_number and least <= value <= most and value != math.inf):
                kind = "a whole number" if is_whole else "a number"
                span = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
                raise UserError(f"The setting {name} takes {kind} {span}, not {value!r}.")

    @classmethod
    def from_record(cls, fields: Mapping[str, Any]) -> "Recipe":
        """As a checkpoint or a run's folder holds it."""
        settings: dict[str, Any] = {**FIRST_RELEASE, **fields}
        return cls(**settings)


# Lesions and seams weigh as in the shipped models' last stage, so that fine-tuning does not undo that.
FINE_TUNING: dict[str, Any] = {"learning_rate": 1e-3, "lesions": 2.0, "seams": 0.6, "reviews": 8}
_PLAIN = {
    "steps": 1_000_000,
    "cosine": False,
    "optimizer": "adamw",
    "loss": "mse",
    "slopes": 0.0,
    "weight_decay": 0.0,
    "patience_epochs": 50,
    "lesions": 0.0,
    "seams": 0.0,
}
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "paper": {
        **_PLAIN,
        "crop": 192,
        "batch": 16,
        "learning_rate": 1e-4,
        "perceptual": 0.01,
        "added_noise": 0.02,
    },
    "tear": {
        **_PLAIN,
        "batch": 4,
        "learning_rate": 5e-4,
        "loss": "tear",
        "rotation_degrees": 10,
        "zoom": 0.1,
    },
}
