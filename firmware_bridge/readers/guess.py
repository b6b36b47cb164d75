"""Guesses the layout of a headerless file from how alike neighbouring pixels are."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.frames import MAX_SIDE, MIN_SIDE
from firmware_bridge.profile import Profile

SAMPLE_BYTES = 4 << 20
TYPES = ("u1", "<u2", ">u2", "<f4", ">f4")


def guess_raw(path: Path, profile: Profile) -> Profile:
    """Assumes that depth changes fastest, as it does in a scanner's memory."""
    with path.open("rb") as file:
        file.seek(profile.header_bytes)
        sample = file.read(SAMPLE_BYTES)
    orders = {"little": "<", "big": ">", None: "<>"}[profile.byte_order]
    types = [order + np.dtype(profile.dtype).str[1:] for order in orders] if profile.dtype else TYPES
    dtype = max(map(np.dtype, types), key=lambda dtype: _smoothness(sample, dtype))
    count = (path.stat().st_size - profile.header_bytes) // dtype.itemsize
    depth = profile.depth or _period(_numbers(sample, dtype)[:, None], count)
    if depth is None:
        raise UserError(
            f"{path} is headerless, and its pixels do not show their layout. Give dtype, byte_order, depth, "
            "alines, axes and any header_bytes in a scanner profile (--profile scanner.toml)."
        )
    lines = count // depth
    if lines < 1:
        raise UserError(
            f"{path} is shorter than one A-line. Correct depth or header_bytes, or copy it again."
        )
    pixels = np.memmap(path, dtype, "r", profile.header_bytes, (lines, depth))
    # Frames recur as their A-lines do within them, and stand out once the mean depth profile is gone.
    coarse = np.nan_to_num(pixels[: 4 * MAX_SIDE, :: max(1, depth // 128)].real.astype(np.float64))
    alines = profile.alines or _period(coarse - coarse.mean(0), lines, least=0.5)
    return replace(
        profile,
        dtype=dtype.name,
        byte_order={"<": "little", ">": "big", "|": None}[dtype.str[0]],
        depth=depth,
        alines=alines,
        axes=profile.axes or ("frame", "aline", "depth"),
    )


def _numbers(sample: bytes, dtype: np.dtype) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        numbers = np.frombuffer(sample, dtype, len(sample) // dtype.itemsize).real.astype(np.float64)
    return np.nan_to_num(numbers).clip(-1e30, 1e30)


def _smoothness(sample: bytes, dtype: np.dtype) -> float:
    """How alike neighbours are. A narrow type wins a tie, since two of its pixels also read as one wide."""
    numbers = _numbers(sample[: 1 << 18], dtype)
    if len(numbers) < MIN_SIDE**2 or not numbers.std():
        return -1
    return float(np.corrcoef(numbers[1:], numbers[:-1])[0, 1]) + 0.1 / dtype.itemsize


def _period(rows: np.ndarray, total: int, least: float = 0) -> int | None:
    """The shortest divisor of `total` after which the rows recur clearly, if any does."""
    longest = min(MAX_SIDE, len(rows) // 2)
    if longest < MIN_SIDE or not rows.std():
        return None
    spectrum = np.fft.rfft(rows - rows.mean(), 2 * len(rows), axis=0)
    alike = np.fft.irfft((np.abs(spectrum) ** 2).sum(1))[: longest + 1] / (len(rows) - np.arange(longest + 1))
    rise = (alike - np.minimum.accumulate(alike)) / max(alike[2], 0.05 * alike[0])  # past the speckle
    peaks = {lag: rise[lag] for lag in range(MIN_SIDE, longest + 1) if total % lag == 0 and rise[lag] > least}
    return next((lag for lag, height in peaks.items() if height >= 0.97 * max(peaks.values())), None)
