"""Every choice that shapes a training run."""

from dataclasses import dataclass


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
    optimizer: str = "muon"  # or "adamw"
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
PRESETS: dict[str, dict[str, object]] = {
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
