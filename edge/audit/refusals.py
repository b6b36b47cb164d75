"""Denoised frames make any denoiser look good, so they are refused even where their marks are gone."""

import cv2
import numpy as np

from edge.audit.scoring import Truths
from edge.measures.metrics import local_mean, mean, mse
from edge.measures.regions import tissue_mask
from edge.truth.average import check_source, with_truth
from firmware_bridge.errors import UserError
from firmware_bridge.frames import to_unit
from firmware_bridge.source import Source

FRAMES_CHECKED = 3
LEAST_GRAIN = 0.03  # of the range of brightness; real scans have 0.1 to 0.2
LEAST_GRAIN_OF_PARTNER = 0.7  # of the grain of the next repeat, or of the truth
SAME_PICTURE = (1 / 255) ** 2  # mean squared error
CURE = "Audit the scanner's own repeats."


def refuse_denoised(source: Source) -> None:
    check_source(source)
    frames = np.unique(np.linspace(0, source.frame_count - 1, FRAMES_CHECKED).astype(int)).tolist()
    inputs = {frame: to_unit(source.read(0, frame)) for frame in frames}
    inputs = {frame: picture for frame, picture in inputs.items() if np.ptp(picture)}  # blank is not denoised
    faults = {_fault(source, frame, picture) for frame, picture in inputs.items()}
    if faults and None not in faults:
        raise UserError(f"{source.path} cannot be audited: {faults.pop()}. {CURE}")


def refuse_own_truth(place: object, engine: str, output: np.ndarray, truths: Truths) -> None:
    """No engine comes within a grey level of an honest truth from a single speckled scan."""
    error = mse(output[truths.region], truths.full)
    if error < SAME_PICTURE and 100 * error < mse(truths.input, truths.full):
        raise UserError(
            f"The truth of {place} is a denoised frame: it is what {engine} makes of the input. {CURE}"
        )


def _fault(source: Source, frame: int, picture: np.ndarray) -> str | None:
    partners = [to_unit(source.read(1, frame))] if source.repeat_count > 1 else []
    for stored in with_truth(source, [frame]) if source.has_truth else ():
        partners.append(stored.truth)
        if _is_denoised_dataset(source, frame, stored.truth):
            return "its truth is its denoised frames"
    if any(mse(picture, partner) < SAME_PICTURE for partner in partners):
        return "its input is the same picture as its truth or its next repeat"
    tissue = tissue_mask(picture)
    grain, *others = (mean(cv2.absdiff(each, local_mean(each)), tissue) for each in (picture, *partners))
    if grain < LEAST_GRAIN * np.ptp(np.percentile(local_mean(picture)[::4, ::4], (5, 99))):
        return "its input has no speckle, so it has been denoised or averaged"
    if grain < LEAST_GRAIN_OF_PARTNER * max(others, default=0):
        return "its input is smoother than its truth or its next repeat, so it has been denoised"
    return None


def _is_denoised_dataset(source: Source, frame: int, truth: np.ndarray) -> bool:
    denoised = source.read_denoised(frame)
    return denoised is not None and mse(to_unit(denoised), truth) < SAME_PICTURE
