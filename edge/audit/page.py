"""The report as one self-contained page."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import jinja2
import numpy as np

from edge.audit import plots, wording
from edge.audit.baselines import CLASSICAL
from edge.audit.contenders import Contender
from edge.audit.features import GREY_LEVELS, KEPT_SHARE
from edge.audit.measure import Measurements
from firmware_bridge.frames import from_unit

RESIDUAL_GAIN = 2
MOST_ALINES = 1024  # of a picture; shrinking a wider one would hide its speckle


def render(results: Mapping[str, Any], measured: Measurements) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("edge.audit", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    overall = {name: method["overall"] for name, method in results["methods"].items()}
    return templates.get_template("report.html").render(
        results,
        words=wording,
        plots={
            name: _address(svg, "svg+xml") for name, svg in plots.draw(results, measured.strict_db).items()
        },
        examples={
            engine.name: list(_examples(measured, engine, results["engines"][engine.name]["subjects"]))
            for engine in measured.engines
        },
        classical=CLASSICAL.keys() & results["sample"].keys(),
        measured_methods=[
            name for name, scores in (results["sample"] | overall).items() if scores["psnr_db"]["value"]
        ],
        grey_levels=GREY_LEVELS,
        kept_share=KEPT_SHARE,
        residual_gain=RESIDUAL_GAIN,
        most_alines=MOST_ALINES,
    )


def _examples(measured: Measurements, engine: Contender, subjects: list[str]) -> Iterator[dict[str, Any]]:
    """From the subjects on which it was judged."""
    judged = [place.scan.group.subject in subjects for place in measured.scored]
    scores = np.where(judged, measured.strict_db[engine.name], np.nan)
    order = np.argsort(scores)[: np.isfinite(scores).sum()]
    for rank, position in {"Best": -1, "Median": len(order) // 2, "Worst": 0}.items() if order.size else ():
        place = measured.scored[order[position]]
        for truths in place.scan.read([place.frame]):
            raw = truths.frame.repeats[0]
            clean = engine.denoise(raw, place.scan.dtype)
            removed = 0.5 + RESIDUAL_GAIN * (raw - clean)
            pictures = {"input": raw, "denoised": clean, "truth": truths.frame.truth, "removed": removed}
            if rank == "Median":
                pictures["blur"] = measured.blurs[measured.rivals[engine.name]](raw)
            facts = {"rank": rank, "place": place, "strict_db": scores[order[position]]}
            yield facts | {name: _png(picture) for name, picture in pictures.items()}


def _png(picture: np.ndarray) -> str:
    first = max(0, picture.shape[1] - MOST_ALINES) // 2
    return _address(
        cv2.imencode(".png", from_unit(picture[:, first : first + MOST_ALINES], np.uint8))[1].tobytes(), "png"
    )


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
