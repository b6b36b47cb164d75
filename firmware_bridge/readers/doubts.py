"""Pixels that break no frame rule, but probably do not mean what a frame's do."""

import math

import numpy as np

from firmware_bridge.console import note_once
from firmware_bridge.frames import full_scale
from firmware_bridge.profile import AXES, toml_line
from firmware_bridge.scale import Undeclared, has_bright_tail, indented, undeclared_scale, window_lines
from firmware_bridge.source import Source

SAMPLED_FRAMES = 5
USUAL_BITS = (8, 10, 12, 14)
DIM_FLOAT = 1 / 16
BLOCK = 8


def sampled(source: Source) -> list[int]:
    last = source.frame_count - 1
    return sorted({round(last * step / (SAMPLED_FRAMES - 1)) for step in range(SAMPLED_FRAMES)})


def refuse_doubtful_scale(source: Source) -> None:
    """Asks about a lab's values that are no frame's, that leave bits unused, or that are linear floats."""
    if source.layout.scale.declared or source.layout.dtype == np.uint8:
        return
    try:
        brightest = _brightest(source)
    except Undeclared:  # asked again of several frames, as one may be dull
        pixels = np.concatenate([source.read_stored(0, frame) for frame in sampled(source)])
        raise undeclared_scale(pixels, str(source.path)) from None
    peak = brightest.max()
    if source.dtype.kind == "f":
        is_linear = (brightest > 0).mean() > 0.99 and has_bright_tail(brightest, 0.02)
        if 0 < peak <= DIM_FLOAT or is_linear:
            raise undeclared_scale(brightest, str(source.path))
    elif bits := _fewer_bits(int(peak)):
        choices = [f"bits = {bits}", "bits = 16  # it is just dark"]
        if looks_linear(brightest):
            choices[:0] = [window_lines(brightest, values) for values in ("intensity", "amplitude")]
        raise Undeclared(_unused_bits(source, int(peak)), *choices)


def _brightest(source: Source) -> np.ndarray:
    """Or the first frame that is bright enough: a full-scale file shows itself at once."""
    enough = DIM_FLOAT if source.layout.dtype.kind == "f" else 2 ** USUAL_BITS[-1] - 1
    brightest = source.read(0, 0)
    peak = brightest.max()
    for frame in range(1, source.frame_count):
        if peak > enough:
            break
        pixels = source.read(0, frame)
        if pixels.max() > peak:
            brightest, peak = pixels, pixels.max()
    return brightest


def _fewer_bits(peak: int) -> int | None:
    return next((bits for bits in USUAL_BITS if 0 < peak < 2**bits), None)


def _unused_bits(source: Source, peak: int) -> str:
    return (
        f"{source.path} holds uint16 values up to only {peak}, where white is {full_scale(source.dtype):g}. "
        "It probably uses fewer than 16 bits."
    )


def note_doubts(source: Source) -> None:
    """Once for each folder, since its files are likely to share them."""
    for topic, (cause, lines) in doubts_about(source).items():
        cure = f"If so, say so in a scanner profile (--profile scanner.toml):\n{indented(lines)}"
        note_once(f"{cause} {cure}", (topic, source.path.absolute().parent))


def doubts_about(source: Source) -> dict[str, tuple[str, str]]:
    """Signs too weak to refuse a file on, each with the profile lines that would settle it."""
    layout, doubts = source.layout, {}
    if layout.dtype.kind == "c" or (layout.is_scan and source.info.profiled):
        return {}
    pixels = source.read_stored(0, source.frame_count // 2)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        return {}
    if not layout.scale.declared and pixels.dtype.kind in "uf":
        if looks_linear(pixels):
            cause = f"{source.path} looks like linear intensity, but is read as a log picture."
            doubts["linear"] = cause, window_lines(pixels, "intensity")
        elif layout.is_scan and source.dtype == np.uint16 and _fewer_bits(int(pixels.max())):
            peak = max(int(source.read_stored(0, frame).max()) for frame in sampled(source))
            if bits := _fewer_bits(peak):
                doubts["bits"] = _unused_bits(source, peak), f"bits = {bits}"
    if layout.shape and set(layout.axes) <= set(AXES) and _is_sideways(pixels):
        swapped = [{"depth": "aline", "aline": "depth"}.get(axis, axis) for axis in layout.axes]
        cause = f"The layers in {source.path} run down the picture, so it may be on its side."
        doubts["sideways"] = cause, toml_line("axes", swapped)
    return doubts


def looks_linear(pixels: np.ndarray) -> bool:
    """A linear picture is mostly far below its peak, and its speckle grows in step with its brightness.

    A log picture with a high black level shows the first sign too, but its speckle grows far more slowly.
    """
    typical = _thinned(pixels)
    lit = typical[typical > 0]
    share = np.median(lit) / pixels.max() if lit.size else 1
    return bool(share < 0.04 or (share < 0.1 and _has_linear_speckle(pixels)))


def _has_linear_speckle(pixels: np.ndarray) -> bool:
    """Compares the local spread in the dark half of the picture and in its brightest tenth."""
    rows, columns = (side // BLOCK for side in pixels.shape)
    blocks = pixels[: rows * BLOCK, : columns * BLOCK].astype(np.float32).reshape(rows, BLOCK, columns, BLOCK)
    means, spreads = blocks.mean((1, 3)), np.sqrt(blocks.var(3).mean(1))
    speckled = (spreads > 0) & (blocks.max((1, 3)) < pixels.max())  # no margins, black or white
    means, spreads = means[speckled], spreads[speckled]
    if not means.size or means.min() <= 0:
        return False
    dark, bright = means <= np.quantile(means, 0.5), means >= np.quantile(means, 0.9)
    mean_gain, spread_gain = (math.log(x[bright].mean() / x[dark].mean()) for x in (means, spreads))
    contrast = spreads[bright].mean() / means[bright].mean()
    return bool(spread_gain > 0.8 * mean_gain > 0.4 and contrast > 0.23)


def _is_sideways(pixels: np.ndarray) -> bool:
    picture = _thinned(pixels).astype(np.float64)
    return bool(picture.mean(0).var() > max(4 * picture.mean(1).var(), 0.2 * picture.var()))


def _thinned(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: max(1, pixels.shape[0] // 48), :: max(1, pixels.shape[1] // 48)]
