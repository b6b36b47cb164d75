"""The motion found in a scan, and the repeats left out, in words and as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edge.truth.motion import Motion, Verdict
from edge.truth.planes import MAX_DRIFT
from firmware_bridge.output import PICTURE_MARK, checked_output, picture_kind

REASONS = {
    Verdict.BLANK: "it or repeat 0 is blank",
    Verdict.COPY: "it is a copy of repeat 0",
    Verdict.UNSCANNED: "its plane drifted out of the volume",
    Verdict.DRIFTED: f"it drifted more than {MAX_DRIFT} planes",
    Verdict.MOVED_AWAY: "half of it moved out of the frame",
    Verdict.DIFFERENT: "its anatomy does not match repeat 0",
}
PANELS = {  # and the least height of each, so that no motion looks like none
    "drift_planes": ("Drift (planes)", 1),
    "depth_px": ("Shift in depth (px)", 1),
    "sideways_px": ("Shift sideways (px)", 1),
    "tilt_deg": ("Tilt (degrees)", 0.2),
    "bend_px": ("Non-rigid (px RMS)", 1),
}
MAX_SPANS = 8
MOTION_KIND = picture_kind("picture of motion")


def describe(motions: list[list[Motion]]) -> list[str]:
    verdicts = _column(motions, "verdict")
    kept = verdicts == Verdict.KEPT
    usable = kept.any(axis=1)
    lines = [
        f"{usable.sum()} of {len(usable)} frames have a truth; "
        f"{kept.sum()} of {kept.size} repeat frames aligned."
    ]
    for repeat, column in enumerate(verdicts.T, 1):
        for verdict, reason in REASONS.items():
            if verdict in column:
                lines.append(f"Repeat {repeat} is left out of {_spans(column == verdict)}: {reason}.")
    if not usable.all():
        lines.append(f"No truth for {_spans(~usable)}: no repeat aligned. Training and the audit skip them.")
    return lines


def draw(motions: list[list[Motion]], title: str, path: Path, replace: bool) -> None:
    figure = Figure(figsize=(10, 10), layout="constrained")
    *panels, left_out = figure.subplots(len(PANELS) + 1, sharex=True)
    for panel, (name, (label, least)) in zip(panels, PANELS.items(), strict=True):
        lines = panel.plot(
            _column(motions, name), marker=".", markersize=8 if len(motions) < 30 else 2, linewidth=0.8
        )
        low, high = panel.get_ylim()
        panel.set(ylabel=label, ylim=(0 if name == "bend_px" else min(low, -least), max(high, least)))
        panel.grid(alpha=0.3)
    frames, repeats = np.nonzero(_column(motions, "verdict") != Verdict.KEPT)
    left_out.scatter(frames, repeats + 1, marker="x", c=[lines[repeat].get_color() for repeat in repeats])
    left_out.set(
        xlabel="Frame",
        ylabel="Repeat left out",
        xlim=(-0.5, len(motions) - 0.5),
        ylim=(0.5, len(lines) + 0.5),
    )
    for axis in (left_out.xaxis, left_out.yaxis, panels[0].yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    names = [f"repeat {number + 1}" for number in range(len(lines))]
    figure.legend(lines, names, loc="outside lower center", ncols=min(len(lines), 7))
    figure.suptitle(f"{title}: motion from repeat 0", parse_math=False)
    with checked_output(path, MOTION_KIND, replace=replace) as draft:
        figure.savefig(draft, metadata={PICTURE_MARK: MOTION_KIND.name})


def _column(motions: list[list[Motion]], name: str) -> np.ndarray:
    return np.array([[getattr(motion, name) for motion in row] for row in motions])


def _spans(chosen: np.ndarray) -> str:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    spans = [f"{start}" if stop - start == 1 else f"{start}-{stop - 1}" for start, stop in edges]
    more = f" and others, {chosen.sum()} in all" if len(spans) > MAX_SPANS else ""
    return f"{'frame' if chosen.sum() == 1 else 'frames'} {', '.join(spans[:MAX_SPANS])}{more}"
