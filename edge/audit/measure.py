"""The passes over the data: one to match a blur to each engine, then one that scores every frame."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from edge.audit.baselines import AVERAGES, BLUR, PAPER_BLUR, averages, tune_classical
from edge.audit.blurs import Trial, matched_blur, trials_of, tune_blur
from edge.audit.contenders import Contender
from edge.audit.dataset import Entry, FrameAt, Sample, look_ahead, seen_subjects, unseen_scans
from edge.audit.features import STANDARD_LESION, FeatureTest
from edge.audit.means import SubjectMeans
from edge.audit.refusals import refuse_own_truth
from edge.audit.scoring import FIGURES, Scorer, Truths, pooled_figures
from edge.measures.artefacts import grain_kept
from edge.measures.metrics import psnr
from edge.measures.regions import Patches
from edge.truth import Neighbours
from firmware_bridge.console import progress

PLANTED_FRAMES = 4
TUNED_FRAMES = 16
TUNED_FRAMES_UNREGISTERED = 4  # to reach one such frame, its neighbours must be tracked too
SIGNAL_SHIFTS = (-30, -15, 0, 15, 30)  # grey levels of 255


class Measurements:
    def __init__(
        self,
        scans: Sequence[Entry],
        engines: Sequence[Contender],
        patches: Patches,
        classical: Sequence[str],
        sample_size: int,
    ) -> None:
        self.scans = scans
        self.engines = engines
        self._patches = patches
        seen = seen_subjects(scans, [engine.model for engine in engines])
        self.seen = {engine.name: subjects for engine, subjects in zip(engines, seen, strict=True)}
        self.judged_scans = unseen_scans(scans, seen)
        pool = self.judged_scans or scans
        self.sample = Sample(pool, sample_size)
        # The name of each engine's own blur
        self.rivals = {engine.name: f"blur for {engine.name}" for engine in engines} | {engines[0].name: BLUR}
        self.planted: list[FrameAt] = []
        self._tune(pool, classical, min(sample_size, PLANTED_FRAMES))

        self.scores = SubjectMeans(FIGURES, pooled_figures)
        self.sample_scores = SubjectMeans(FIGURES, pooled_figures)
        self.signal_levels = SubjectMeans(["psnr_strict_db"])
        self.features = FeatureTest()
        self.scored: list[FrameAt] = []
        self.strict_db: dict[str, list[float]] = {engine.name: [] for engine in engines}  # of those scored
        self.float_db: dict[str, dict[FrameAt, float]] = {engine.name: {} for engine in engines}
        self.correlations: list[float] = []
        self.neighbours: list[Neighbours] = []
        for place, truths in progress(self._frames(), sum(scan.frames for scan in scans), "Auditing"):
            self._measure(place, truths)

    def _tune(self, pool: Sequence[Entry], classical: Sequence[str], planted_frames: int) -> None:
        strict: list[Trial] = []
        paper: list[Trial] = []
        lesions = FeatureTest([STANDARD_LESION])
        grains = SubjectMeans(["grain"])
        for place, truths, tuned, planted in _close_looks(pool, planted_frames):
            outputs = partial(self._outputs, place)
            if planted:
                self.planted.append(place)
                lesions.run(place.scan.group, truths, outputs)
            if tuned:
                for trials, trial in zip((strict, paper), trials_of(truths), strict=True):
                    trials.append(trial)
                for name, picture in outputs(truths.frame.repeats).items():
                    grain = grain_kept(picture[truths.region], truths.input, truths.tissue)
                    grains.add(name, place.scan.group, {"grain": grain})
        groups = {scan.group for scan in pool}
        self.tuned_frames = len(strict)
        self.blurs = {
            rival: matched_blur(
                strict,
                grains.estimates(name, groups)["grain"]["value"] or 0,
                lesions.worse_kept(name, groups, STANDARD_LESION)["value"] or 0,
            )
            for name, rival in self.rivals.items()
        }
        self.paper_blur = tune_blur(paper)
        self.classical = {name: tune_classical(name, strict) for name in classical if strict}

    def _frames(self) -> Iterator[tuple[FrameAt, Truths]]:
        for scan in self.scans:
            for truths in scan.read(range(scan.frames)):
                yield FrameAt(scan, truths.frame.index), truths

    def _measure(self, place: FrameAt, truths: Truths) -> None:
        raw, group = truths.frame.repeats[0], place.scan.group
        pictures = self._pictures(place, truths.spare_repeats) | {PAPER_BLUR: self.paper_blur(raw)}
        scorer = Scorer(truths, self._patches)
        scores = {name: scorer.figures(picture, AVERAGES.get(name, 1)) for name, picture in pictures.items()}
        for name, figures in scores.items():
            rival = name if name in self.blurs else self.rivals.get(name, BLUR)
            figures["over_blur_db"] = figures["psnr_strict_db"] - scores[rival]["psnr_strict_db"]
            self.scores.add(name, group, figures)
        self.scored.append(place)
        if truths.frame.neighbours:
            self.neighbours.append(truths.frame.neighbours)
        for engine in self.engines:
            refuse_own_truth(place, engine.name, pictures[engine.name], truths)
            self.strict_db[engine.name].append(scores[engine.name]["psnr_strict_db"])

        if self.sample.takes(place):
            slow = {name: apply(raw) for name, apply in self.classical.items()}
            slow.update(self._float_outputs(place, raw, pictures))
            for name, picture in slow.items():
                scores[name] = scorer.figures(picture)
                scores[name]["over_blur_db"] = scores[name]["psnr_strict_db"] - scores[BLUR]["psnr_strict_db"]
            for name, figures in scores.items():
                self.sample_scores.add(name, group, figures)
            if math.isfinite(correlation := truths.repeat_correlation()):
                self.correlations.append(correlation)
        if place in self.planted:
            self.features.run(group, truths, partial(self._pictures, place))
            self._shift_signal(place, truths)

    def _outputs(self, place: FrameAt, repeats: np.ndarray) -> dict[str, np.ndarray]:
        return {engine.name: engine.denoise(repeats[0], place.scan.dtype) for engine in self.engines}

    def _pictures(self, place: FrameAt, repeats: np.ndarray) -> dict[str, np.ndarray]:
        blurred = {name: blur(repeats[0]) for name, blur in self.blurs.items()}
        return dict(averages(repeats)) | blurred | self._outputs(place, repeats)

    def _float_outputs(
        self, place: FrameAt, raw: np.ndarray, pictures: Mapping[str, np.ndarray]
    ) -> Iterator[tuple[str, np.ndarray]]:
        for engine in self.engines:
            if engine.reference:
                exact = engine.reference.denoise(raw, place.scan.dtype)
                self.float_db[engine.name][place] = psnr(pictures[engine.name], exact)
                yield float_name(engine), exact

    def _shift_signal(self, place: FrameAt, truths: Truths) -> None:
        """As if the gain or the dB window had moved: the same tissue, darker or brighter."""
        frame = truths.frame
        for shift in SIGNAL_SHIFTS:
            repeats, truth = (np.clip(each + shift / 255, 0, 1) for each in (frame.repeats, frame.truth))
            shifted = Truths(replace(frame, repeats=repeats, truth=truth))
            for method, picture in self._pictures(place, repeats[:1]).items():
                score = psnr(picture[truths.region], shifted.strict, truths.tissue)
                self.signal_levels.add((method, shift), place.scan.group, {"psnr_strict_db": score})


def _close_looks(pool: Sequence[Entry], planted_frames: int) -> Iterator[tuple[FrameAt, Truths, bool, bool]]:
    """Frames with tissue, and whether to tune and to plant on each. Every subject is planted on."""
    tuned_frames = TUNED_FRAMES if all(scan.has_truth for scan in pool) else TUNED_FRAMES_UNREGISTERED
    subjects = defaultdict(list)
    for scan in pool:
        subjects[scan.group.subject].append(scan)
    tuned_each = math.ceil(tuned_frames / len(subjects))
    planted_each = math.ceil(planted_frames / len(subjects))
    for order, scans in enumerate(subjects.values()):
        tuned = order % math.ceil(len(subjects) / TUNED_FRAMES) == 0
        count = min(tuned_each, sum(scan.frames for scan in scans))
        for number, (place, truths) in enumerate(look_ahead(scans, count)):
            yield place, truths, tuned, number * planted_each % count < planted_each


def float_name(engine: Contender) -> str:
    return f"{engine.name}, float"
