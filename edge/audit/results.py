"""The measurements as plain data: what --json holds, and what the table and the page are made from."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import date
from typing import Any

from edge.audit import gate
from edge.audit.baselines import AVERAGES, BLUR, INPUT, PAPER_BLUR
from edge.audit.contenders import Contender
from edge.audit.features import STANDARD_LESION_PX, kept_by_size, smallest_kept_px, worse_kept
from edge.audit.means import Estimate, Group
from edge.audit.measure import SIGNAL_SHIFTS, Measurements, float_name
from edge.measures.planting import KINDS

Data = dict[str, Any]

FORMAT = 1
NOTABLE_CORRELATION = 0.03
FEW_SUBJECTS = 5


def results(measured: Measurements, limits: Mapping[str, float]) -> Data:
    groups = sorted({place.scan.group for place in measured.scored})
    names = [engine.name for engine in measured.engines]
    data = _data(measured, groups)
    engines = {engine.name: _engine(measured, engine, groups, limits) for engine in measured.engines}
    return {
        "format": FORMAT,
        "date": date.today().isoformat(),
        "passed": all(engine["passed"] for engine in engines.values()),
        "data": data,
        "engines": engines,
        "methods": {
            name: _scores(measured, name, groups) for name in (INPUT, *AVERAGES, BLUR, PAPER_BLUR, *names)
        },
        "sample": {
            name: measured.sample_scores.estimates(name, groups)
            for name in (INPUT, BLUR, *measured.classical, *names)
        },
        "features": {
            name: measured.features.table(name, groups) for name in (INPUT, *AVERAGES, BLUR, *names)
        },
        "signal_levels": {
            name: [
                {"grey_levels": shift} | measured.signal_levels.estimates((name, shift), groups)
                for shift in SIGNAL_SHIFTS
            ]
            for name in (INPUT, BLUR, *names)
        },
        "settings": {name: asdict(blur) for name, blur in measured.blurs.items()}
        | {name: tuned.keywords for name, tuned in measured.classical.items()},
        "notes": list(_notes(data)),
    }


def _data(measured: Measurements, groups: list[Group]) -> Data:
    pixel_sizes = {place.scan.info.pixel_um for place in measured.planted.places}
    return {
        "scans": len(measured.scans),
        "frames": len(measured.scored),
        "skipped_frames": sum(scan.frames for scan in measured.scans) - len(measured.scored),
        "subjects": sorted({group.subject for group in groups}),
        "sites": sorted({group.site for group in groups}),
        "simulated": any(scan.info.simulated for scan in measured.scans),
        "pixel_um": pixel_sizes.pop() if len(pixel_sizes) == 1 else None,
        "repeat_correlation": statistics.mean(measured.correlations) if measured.correlations else None,
        "sample": list(map(str, measured.sample.places)),
        "planted": list(map(str, measured.planted.places)),
        "tuned_frames": measured.tuned_frames,
    }


def _scores(measured: Measurements, method: str, groups: list[Group]) -> Data:
    scores: Data = {"overall": measured.scores.estimates(method, groups)}
    for field in Group._fields:
        parts = defaultdict(list)
        for group in groups:
            parts[getattr(group, field)].append(group)
        scores[f"by_{field}"] = {
            name: measured.scores.estimates(method, part) for name, part in parts.items()
        }
    return scores


def _headline(measured: Measurements, method: str, groups: list[Group]) -> Data:
    table = measured.features.table(method, groups)
    return measured.scores.estimates(method, groups) | {
        "lesion_kept": worse_kept(table, "lesion", STANDARD_LESION_PX),
        "false_share": measured.features.false_share(method, groups),
        "smallest_kept_px": {kind: smallest_kept_px(table, kind) for kind in KINDS},
        "kinds_planted": [kind for kind in KINDS if kept_by_size(table, kind)],
    }


def _engine(
    measured: Measurements, engine: Contender, groups: list[Group], limits: Mapping[str, float]
) -> Data:
    seen = measured.seen[engine.name]
    unseen = [group for group in groups if group.subject not in seen]
    agreement = [db for place, db in measured.float_db[engine.name].items() if place.scan.group in unseen]
    headline = _headline(measured, engine.name, unseen)
    headline["worst_float_db"] = Estimate(value=min(agreement, default=None), low=None, high=None)
    checks = gate.check(headline, limits)
    return {
        "model_id": engine.model.id,
        "engine": engine.engine,
        "device": engine.device,
        "seen_subjects": None if engine.model.seen is None else sorted(seen),
        "subjects": sorted({group.subject for group in unseen}),
        "sites": sorted({group.site for group in unseen}),
        "headline": headline,
        "beside": {name: _headline(measured, name, unseen) for name in (INPUT, BLUR)},
        "against_float": _against_float(measured, engine, groups),
        "checks": checks,
        "passed": all(check["passed"] for check in checks),
    }


def _against_float(measured: Measurements, engine: Contender, groups: list[Group]) -> Data | None:
    agreement = measured.float_db[engine.name]
    if not agreement:
        return None
    worst = min(agreement, key=agreement.__getitem__)
    own, exact = (
        measured.sample_scores.estimates(name, groups) for name in (engine.name, float_name(engine))
    )
    return {
        "frames": len(agreement),
        "psnr_db": statistics.mean(agreement.values()),
        "worst_psnr_db": agreement[worst],
        "worst_frame": str(worst),
        "psnr_lost_db": exact["psnr_db"]["value"] - own["psnr_db"]["value"],  # type: ignore[operator]
    }


def _notes(data: Data) -> Iterator[str]:
    if data["simulated"]:
        yield "These frames include simulated ones, which say nothing about patients."
    if skipped := data["skipped_frames"]:
        yield f"Frames left out because their repeats could not be registered: {skipped}."
    if (correlation := data["repeat_correlation"] or 0) > NOTABLE_CORRELATION:
        yield (
            f"The repeats share part of their speckle (correlation {correlation:.2f}). That part counts as "
            "anatomy here, so the worth, which is in independent repeats, is likely understated."
        )
    if (subjects := len(data["subjects"])) == 1:
        yield "With one subject there are no confidence intervals."
    elif 1 < subjects < FEW_SUBJECTS:
        yield f"With only {subjects} subjects the confidence intervals are too narrow."
