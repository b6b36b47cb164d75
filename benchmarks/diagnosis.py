"""Does denoising help a small CNN to classify retinal B-scans? Prints a Markdown table.

DATA has a folder for each class, of images named CLASS-patient-number.
"""

import argparse
import os
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps
from torch import nn

from edge import Denoiser
from edge.commands.options import add_engine_options
from firmware_bridge.console import command, frame_size, positive, progress
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape

METRICS = ("Accuracy", "Sensitivity", "Specificity", "Precision", "F1")
TEST_SHARE, BATCH, BLUR_SIGMA = 0.2, 16, 1.5


def list_images(data: Path) -> tuple[list[Path], np.ndarray, np.ndarray]:
    """The images, with the class and the patient of each."""
    paths = sorted(path for path in data.glob("*/*-*-*") if path.suffix.lower() in (".jpeg", ".jpg", ".png"))
    classes, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
    if len(classes) < 2:
        raise UserError(f"{data} needs two or more class folders of images named CLASS-patient-number.")
    return paths, labels, np.array([path.stem.split("-")[-2] for path in paths])


def load(path: Path, shape: Shape) -> np.ndarray:
    """Cropped about its centre: squeezed speckle would show the width, which gives the class away."""
    with Image.open(path) as image:
        return np.asarray(ImageOps.fit(image.convert("L"), shape[::-1]))


def held_out(labels: np.ndarray, patients: np.ndarray, seed: int) -> np.ndarray:
    """True for all the images of a fifth of each class's patients, even those filed under another class."""
    names, first = np.unique(patients, return_index=True)
    rng = np.random.default_rng(seed)
    groups = [rng.permutation(names[labels[first] == label]) for label in np.unique(labels)]
    return np.isin(
        patients, np.concatenate([group[: max(1, round(TEST_SHARE * len(group)))] for group in groups])
    )


def classifier(classes: int) -> nn.Module:
    def block(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return nn.Sequential(convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU())

    blocks = block(1, 8, 5, 2), block(8, 16, 3, 1), block(16, 48, 5, 1)
    head = nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.BatchNorm1d(48), nn.Linear(48, classes)
    return nn.Sequential(*blocks, *head).to(memory_format=torch.channels_last)


def predict(images: np.ndarray, labels: np.ndarray, test: np.ndarray, epochs: int, seed: int) -> np.ndarray:
    """Trains on the others, and classifies the test images. The seed alone sets the start and the batches."""
    torch.manual_seed(seed)
    pixels, targets = torch.from_numpy(images)[:, None], torch.from_numpy(labels)
    train, network = torch.from_numpy(np.flatnonzero(~test)), classifier(labels.max() + 1)
    batches = max(1, len(train) // BATCH)
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=epochs * batches)
    for _ in range(epochs):
        for batch in train[torch.randperm(len(train))].tensor_split(batches):
            inputs = pixels[batch].flip(-1) if torch.rand(()) < 0.5 else pixels[batch]
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs / 255), targets[batch]).backward()
            optimiser.step()
            schedule.step()
    with torch.no_grad():
        return network.eval()(pixels[test] / 255).argmax(dim=1).numpy()


def measure(labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """METRICS in per cent; all but accuracy are means over classes, each against the rest."""
    actual, called = (values == np.unique(labels)[:, None] for values in (labels, predicted))
    hits, positives, calls = (actual & called).sum(axis=1), actual.sum(axis=1), called.sum(axis=1)
    specificity = (~actual & ~called).sum(axis=1) / (~actual).sum(axis=1)
    rates = (
        labels == predicted,
        hits / positives,
        specificity,
        hits / calls.clip(1),
        2 * hits / (positives + calls),
    )
    return 100 * np.array([rate.mean() for rate in rates])


def table(scores: dict[str, np.ndarray]) -> str:
    """Each arm's (seed, metric) scores as mean and standard deviation, and its gain on the same splits."""

    def spread(values: np.ndarray, sign: str = "") -> str:
        return f"{values.mean():{sign}.1f} ± {values.std(ddof=1):.1f}"

    rows = [["Images", *METRICS, "Accuracy gained"], ["---"] * (len(METRICS) + 2)]
    for arm, values in scores.items():
        gain = spread((values - scores["Original"])[:, 0], "+") if arm != "Original" else ""
        rows.append([arm, *map(spread, values.T), gain])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@command
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(os.environ.get("OCT_DATA", ".")) / "oct2017"
    parser.add_argument(
        "data", nargs="?", type=Path, default=default, metavar="DATA", help="OCT_DATA/oct2017"
    )
    add_engine_options(parser)
    parser.add_argument("--frame", type=frame_size, default=(496, 512), help="the size at which to denoise")
    parser.add_argument("--seeds", type=positive(int), default=5)
    parser.add_argument("--epochs", type=positive(int), default=10)
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("a spread needs two seeds or more")

    paths, labels, patients = list_images(args.data)
    halved: dict[str, list[np.ndarray]] = {"Original": [], "Blurred": [], "Denoised": []}
    with Denoiser(args.engine, args.runtime) as denoise:
        for path in progress(paths, len(paths), "Denoising"):
            image = load(path, args.frame)
            versions = image, cv2.GaussianBlur(image, (0, 0), BLUR_SIGMA), denoise(image)
            for kept, version in zip(halved.values(), versions, strict=True):
                kept.append(cv2.resize(version, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    scores = {arm: np.zeros((args.seeds, len(METRICS))) for arm in halved}
    for seed in progress(range(args.seeds), args.seeds, "Training", "seed"):
        test = held_out(labels, patients, seed)
        for arm, images in halved.items():
            scores[arm][seed] = measure(
                labels[test], predict(np.array(images), labels, test, args.epochs, seed)
            )
    print(f"Model {denoise.model.id}; {len(paths)} images, {len(set(patients))} patients.\n")
    print(table(scores))


if __name__ == "__main__":
    sys.exit(main())
