"""The pass over the data: every frame is scored, and an even sample is tested in depth."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from edge.audit import baselines
from edge.audit.baselines import AVERAGES, BLUR, PAPER_BLUR, averages
from edge.audit.contenders import Contender
from edge.audit.dataset import Entry, FrameAt, Sample, look_ahead, seen_subjects
from edge.audit.features import FeatureTest
from edge.audit.means import SubjectMeans
from edge.audit.refusals import refuse_own_truth
from edge.audit.scoring import FIGURES, Scorer, Truths, pooled_figures
from edge.measures.metrics import psnr
from edge.measures.regions import Patches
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
        self.scans, self.engines, self._patches = scans, engines, patches
        seen = seen_subjects(scans, [engine.model for engine in engines])
        self.seen = {engine.name: subjects for engine, subjects in zip(engines, seen, strict=True)}
        pool = [scan for scan in scans if not any(scan.group.subject in each for each in seen)] or scans
        self.sample, self.planted = Sample(pool, sample_size), Sample(pool, min(sample_size, PLANTED_FRAMES))
        self._tune(pool, classical)

        self.scores, self.sample_scores = (
            SubjectMeans(FIGURES, pooled_figures),
            SubjectMeans(FIGURES, pooled_figures),
        )
        self.signal_levels, self.features = SubjectMeans(["psnr_strict_db"]), FeatureTest()
        self.scored: list[FrameAt] = []
        self.strict_db: dict[str, list[float]] = {engine.name: [] for engine in engines}  # of those scored
        self.float_db: dict[str, dict[FrameAt, float]] = {engine.name: {} for engine in engines}
        self.correlations: list[float] = []
        for place, truths in progress(self._frames(), sum(scan.frames for scan in scans), "Auditing"):
            self._measure(place, truths)

    def _tune(self, pool: Sequence[Entry], classical: Sequence[str]) -> None:
        count = TUNED_FRAMES if all(scan.registered for scan in pool) else TUNED_FRAMES_UNREGISTERED
        trials = [baselines.trials_of(truths) for truths in look_ahead(pool, count)]
        strict, paper = [pair[0] for pair in trials], [pair[1] for pair in trials]
        self.tuned_frames = len(trials)
        self.blurs = {BLUR: baselines.tune_blur(strict), PAPER_BLUR: baselines.tune_blur(paper)}
        self.classical = {name: baselines.tune_classical(name, strict) for name in classical if strict}

    def _frames(self) -> Iterator[tuple[FrameAt, Truths]]:
        for scan in self.scans:
            for truths in scan.read(range(scan.frames)):
                yield FrameAt(scan, truths.frame.index), truths

    def _measure(self, place: FrameAt, truths: Truths) -> None:
        raw, group = truths.frame.repeats[0], place.scan.group
        pictures = self._pictures(place, truths.spare_repeats) | {PAPER_BLUR: self.blurs[PAPER_BLUR](raw)}
        scorer = Scorer(truths, self._patches, pictures[BLUR])
        scores = {name: scorer.figures(picture, AVERAGES.get(name, 1)) for name, picture in pictures.items()}
        for name, figures in scores.items():
            self.scores.add(name, group, figures)
        self.scored.append(place)
        for engine in self.engines:
            refuse_own_truth(place, engine.name, pictures[engine.name], truths)
            self.strict_db[engine.name].append(scores[engine.name]["psnr_strict_db"])

        if self.sample.takes(place):
            slow = {name: apply(raw) for name, apply in self.classical.items()}
            slow.update(self._float_outputs(place, raw, pictures))
            for name, figures in (
                scores | {name: scorer.figures(each) for name, each in slow.items()}
            ).items():
                self.sample_scores.add(name, group, figures)
            if math.isfinite(correlation := truths.repeat_correlation()):
                self.correlations.append(correlation)
        if self.planted.takes(place):
            self.features.run(group, truths, partial(self._pictures, place))
            self._shift_signal(place, truths)

    def _pictures(self, place: FrameAt, repeats: np.ndarray) -> dict[str, np.ndarray]:
        outputs = {engine.name: engine.denoise(repeats[0], place.scan.dtype) for engine in self.engines}
        return dict(averages(repeats)) | {BLUR: self.blurs[BLUR](repeats[0])} | outputs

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


def float_name(engine: Contender) -> str:
    return f"{engine.name}, float"
