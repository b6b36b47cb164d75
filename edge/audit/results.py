"""The measurements as plain data: what --json holds, and what the table and the page are made from."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

from edge.audit import cautions, gate
from edge.audit.baselines import AVERAGES, BLUR, INPUT, PAPER_BLUR
from edge.audit.contenders import Contender
from edge.audit.features import STANDARD_LESION, smallest_kept_px
from edge.audit.means import Estimate, Group
from edge.audit.measure import SIGNAL_SHIFTS, Measurements, float_name
from edge.measures.planting import KINDS
from edge.truth import describe_neighbours

Data = dict[str, Any]

FORMAT = 1


def results(measured: Measurements, limits: Mapping[str, float], refusals: Sequence[str]) -> Data:
    groups = sorted({place.scan.group for place in measured.scored})
    judged = sorted({scan.group for scan in measured.judged_scans}.intersection(groups))
    compared = [*measured.blurs, *(engine.name for engine in measured.engines)]
    data = _data(measured, groups, judged) | {"refused": list(refusals)}
    engines = {engine.name: _engine(measured, engine, groups, judged, limits) for engine in measured.engines}
    blurs = measured.blurs | {PAPER_BLUR: measured.paper_blur}
    return {
        "format": FORMAT,
        "date": date.today().isoformat(),
        **gate.outcome(engine["verdict"] for engine in engines.values()),
        "data": data,
        "engines": engines,
        "methods": {
            name: _scores(measured, name, groups) for name in (INPUT, *AVERAGES, PAPER_BLUR, *compared)
        },
        "sample": {
            name: measured.sample_scores.estimates(name, groups)
            for name in (INPUT, *measured.classical, *compared)
        },
        "features": {name: measured.features.table(name, groups) for name in (INPUT, *AVERAGES, *compared)},
        "signal_levels": {
            name: [
                {"grey_levels": shift} | measured.signal_levels.estimates((name, shift), groups)
                for shift in SIGNAL_SHIFTS
            ]
            for name in (INPUT, *compared)
        },
        "settings": {name: asdict(blur) for name, blur in blurs.items()}
        | {name: tuned.keywords for name, tuned in measured.classical.items()},
        "notes": [*cautions.about_evidence(data), *cautions.about_small_features(engines)],
    }


def _data(measured: Measurements, groups: list[Group], judged: list[Group]) -> Data:
    pixel_sizes = {place.scan.info.pixel_um for place in measured.planted}
    return {
        "scans": len(measured.scans),
        "frames": len(measured.scored),
        "skipped_frames": sum(scan.frames for scan in measured.scans) - len(measured.scored),
        **_people(groups),
        "judged": {
            "frames": sum(place.scan.group in judged for place in measured.scored),
            "unnamed_scans": sum(not scan.info.subject for scan in measured.scans if scan.group in judged),
            **_people(judged),
        },
        "simulated": any(scan.info.simulated for scan in measured.scans),
        "pixel_um": pixel_sizes.pop() if len(pixel_sizes) == 1 else None,
        "repeat_correlation": statistics.mean(measured.correlations) if measured.correlations else None,
        "frames_from_neighbours": len(measured.neighbours),
        "neighbours": describe_neighbours(measured.neighbours),
        "sample": list(map(str, measured.sample.places)),
        "planted": list(map(str, measured.planted)),
        "tuned_frames": measured.tuned_frames,
    }


def _people(groups: list[Group]) -> Data:
    return {
        "subjects": sorted({group.subject for group in groups}),
        "sites": sorted({group.site for group in groups}),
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
    kept = {kind: measured.features.kept_by_size(method, groups, kind) for kind in KINDS}
    return measured.scores.estimates(method, groups) | {
        "lesion_kept": measured.features.worse_kept(method, groups, STANDARD_LESION),
        "false_share": measured.features.false_share(method, groups),
        "kept_by_size": {kind: list(shares.items()) for kind, shares in kept.items()},
        "smallest_kept_px": {kind: smallest_kept_px(shares) for kind, shares in kept.items()},
        "kinds_planted": [kind for kind, shares in kept.items() if shares],
    }


def _engine(
    measured: Measurements,
    engine: Contender,
    groups: list[Group],
    judged: list[Group],
    limits: Mapping[str, float],
) -> Data:
    seen = measured.seen[engine.name]
    unseen = [group for group in judged if group.subject not in seen]  # all of them, or none
    agreement = [db for place, db in measured.float_db[engine.name].items() if place.scan.group in unseen]
    headline = _headline(measured, engine.name, unseen)
    headline["worst_float_db"] = Estimate(value=min(agreement, default=None), low=None, high=None)
    checks = gate.check(headline, limits)
    rival = measured.rivals[engine.name]
    return {
        "model_id": engine.model.id,
        "engine": engine.engine,
        "device": engine.device,
        "grain": engine.grain,
        "seen_subjects": None if engine.model.seen is None else sorted(seen),
        **_people(unseen),
        "headline": headline,
        "blur": rival,
        "beside": {INPUT: _headline(measured, INPUT, unseen), BLUR: _headline(measured, rival, unseen)},
        "against_float": _against_float(measured, engine, groups),
        "checks": checks,
        **gate.outcome(check["verdict"] for check in checks),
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
