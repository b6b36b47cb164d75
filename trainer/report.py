"""What a run shows of itself: in words, and in history.csv, curves.png and samples.png."""

import csv
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from firmware_bridge.frames import from_unit
from firmware_bridge.output import NO_KIND, checked_output
from trainer.validation import Review, fades_lesions

REPORT_FILES = HISTORY_FILE, SAMPLES_FILE, CURVES_FILE = "history.csv", "samples.png", "curves.png"
CURVES = {
    "Loss": ("train_loss", "validation_loss"),
    "Validation PSNR, dB": ("psnr_db",),
    "Lesion contrast kept": ("contrast_kept",),
}


def describe(review: Review) -> str:
    kept = review["contrast_kept"]
    return f"{review['psnr_db']:.3f} dB" + ("" if math.isnan(kept) else f", lesions keep {kept:.0%}")


def compare_with_start(start: Review, best: Review, last: Review) -> str:
    """What fine-tuning gained, or why the starting weights were kept."""
    if best is not start:
        gain_db = best["psnr_db"] - start["psnr_db"]
        text = f"The starting model had {describe(start)}. Step {best['step']:.0f} has {describe(best)}"
        text += f" ({gain_db:+.3f} dB{', the price of keeping lesions' if gain_db < 0 else ''})."
    else:
        fault = "faded lesions" if fades_lesions(last, start) else "was no better"
        text = (
            f"Fine-tuning did not improve on the starting model ({describe(start)}), so its weights are "
            f"kept unchanged. The last step {fault} ({describe(last)}). Try more scans or more time."
        )
    if math.isnan(start["contrast_kept"]):
        text += " Lesions could not be compared: the validation frames have too little tissue."
    return text


def read_history(folder: Path) -> list[Review]:
    with (folder / HISTORY_FILE).open(newline="") as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


def write_report(folder: Path, history: list[Review], samples: list[np.ndarray]) -> None:
    """Into a folder that the run has claimed. `samples` are stacks of crops: input, result and target."""
    with (
        checked_output(folder / HISTORY_FILE, NO_KIND, replace=True) as draft,
        draft.open("w", newline="") as file,
    ):
        writer = csv.DictWriter(file, list(history[0]))
        writer.writeheader()
        writer.writerows(history)
    with checked_output(folder / SAMPLES_FILE, NO_KIND, replace=True) as draft:
        Image.fromarray(from_unit(np.block([list(row) for row in samples]), np.uint8)).save(draft)

    figure = Figure((12, 3.2))
    figure.subplots_adjust(0.07, 0.16, 0.98, 0.9, 0.25)
    for axes, (title, columns) in zip(figure.subplots(1, len(CURVES)), CURVES.items(), strict=True):
        for column in columns:
            axes.plot([row["step"] for row in history], [row[column] for row in history], ".-", label=column)
        axes.set(title=title, xlabel="step")
    figure.axes[0].legend()
    with checked_output(folder / CURVES_FILE, NO_KIND, replace=True) as draft:
        figure.savefig(draft)
