"""The report's plots, as SVG."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge.audit.baselines import AVERAGES, BLUR, INPUT
from edge.audit.features import KEPT_SHARE, SIZES_PX
from edge.measures.planting import KINDS

STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
LAST_AVERAGE = list(AVERAGES)[-1]
BASELINE_COLOURS = {INPUT: "#999999", LAST_AVERAGE: "#009e73", BLUR: "#e69f00"}
ENGINE_COLOURS = ("#0072b2", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
WIDTH_INCHES = 10


def draw(results: Mapping[str, Any], strict_db: Mapping[str, Sequence[float]]) -> dict[str, bytes]:
    engines = {name: ENGINE_COLOURS[n % len(ENGINE_COLOURS)] for n, name in enumerate(results["engines"])}
    # Each further engine's blur, in a lighter shade of its colour
    blurs = {engine["blur"]: f"{engines[name]}66" for name, engine in results["engines"].items()}
    colours = blurs | BASELINE_COLOURS | engines
    with matplotlib.rc_context(STYLE):
        figures = {
            "accuracy": _accuracy(results, strict_db, colours),
            "features": _features(results["features"], colours),
        }
        return {name: _svg(figure) for name, figure in figures.items()}


def _accuracy(
    results: Mapping[str, Any], strict_db: Mapping[str, Sequence[float]], colours: dict[str, str]
) -> Figure:
    figure = Figure((WIDTH_INCHES, 3), layout="constrained")
    worth, frames, levels = figure.subplots(1, 3)
    estimates = {name: method["overall"]["repeats_worth"] for name, method in results["methods"].items()}
    estimates = {name: estimate for name, estimate in estimates.items() if estimate["value"] is not None}
    for row, (name, estimate) in enumerate(estimates.items()):
        worth.barh(row, estimate["value"], color=colours.get(name, "#cccccc"))
        if estimate["low"] is not None:
            worth.hlines(row, estimate["low"], estimate["high"], "black")
    if not worth.patches:
        worth.text(0.5, 0.5, "not available", ha="center", transform=worth.transAxes)
    worth.set_yticks(range(len(estimates)), [name[-24:] for name in estimates])
    worth.set(xlabel="worth, in averaged repeats")
    worth.invert_yaxis()
    for name, scores in strict_db.items():
        frames.plot(scores, ".", color=colours[name])
    frames.set(xlabel="frame, in the order scored", ylabel="strict PSNR, dB")
    frames.xaxis.get_major_locator().set_params(integer=True)
    for name, rows in results["signal_levels"].items():
        _curve(levels, rows, "grey_levels", "psnr_strict_db", name, colours[name])
    levels.set(xlabel="signal shifted by, grey levels", ylabel="strict PSNR, dB")
    _legend(figure, levels)
    return figure


def _features(tables: Mapping[str, Any], colours: dict[str, str]) -> Figure:
    figure = Figure((WIDTH_INCHES, 7), layout="constrained")
    titles = {
        "contrast_kept": "contrast kept",
        "detectability": "detectability",
        "false_share": "false share",
    }
    grid = figure.subplots(len(titles), len(KINDS), sharex=True, sharey="row")
    for panels, (measure, title) in zip(grid, titles.items(), strict=True):
        panels[0].set_ylabel(title)
        for panel, kind in zip(panels, KINDS, strict=True):
            for name, colour in colours.items():
                for dark in (True, False):
                    rows = [
                        row for row in tables[name] if (row["kind"], row["grey_levels"] < 0) == (kind, dark)
                    ]
                    _curve(
                        panel, rows, "size_px", measure, name if dark else "", colour, "-" if dark else ":"
                    )
    for top, bottom, kind in zip(grid[0], grid[-1], KINDS, strict=True):
        top.set_title(kind)
        top.axhline(KEPT_SHARE, color="black", linewidth=0.5)
        bottom.set(xlabel="size, pixels", xticks=SIZES_PX)
    _legend(figure, grid[1, 0])
    return figure


def _curve(panel: Axes, rows: list[Any], x: str, y: str, label: str, colour: str, line: str = "-") -> None:
    values = np.array([row[y]["value"] for row in rows], float)
    if np.isfinite(values).any():
        panel.plot([row[x] for row in rows], values, f".{line}", color=colour, label=label)


def _legend(figure: Figure, panel: Axes) -> None:
    lines, names = panel.get_legend_handles_labels()
    if lines:
        figure.legend(lines, names, loc="outside lower center", ncols=5, frameon=False)


def _svg(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Creator": None, "Date": None})
    return file.getvalue()
