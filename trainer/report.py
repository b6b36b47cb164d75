"""What a run shows of itself: history.csv, curves.png and samples.png."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from firmware_bridge.frames import from_unit
from firmware_bridge.output import atomic_output

Review = dict[str, float]
CURVES = {
    "Loss": ("train_loss", "validation_loss"),
    "Validation PSNR, dB": ("psnr_db",),
    "Lesion contrast kept": ("contrast_kept",),
}


def write_report(folder: Path, history: list[Review], samples: list[np.ndarray]) -> None:
    """`samples` are stacks of crops: input, result and target."""
    with atomic_output(folder / "history.csv") as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history[0]))
        writer.writeheader()
        writer.writerows(history)
    with atomic_output(folder / "samples.png") as draft:
        Image.fromarray(from_unit(np.block([list(row) for row in samples]), np.uint8)).save(draft)

    figure = Figure((12, 3.2))
    figure.subplots_adjust(0.07, 0.16, 0.98, 0.9, 0.25)
    for axes, (title, columns) in zip(figure.subplots(1, len(CURVES)), CURVES.items(), strict=True):
        for column in columns:
            axes.plot([row["step"] for row in history], [row[column] for row in history], ".-", label=column)
        axes.set(title=title, xlabel="step")
    figure.axes[0].legend()
    with atomic_output(folder / "curves.png") as draft:
        figure.savefig(draft)
