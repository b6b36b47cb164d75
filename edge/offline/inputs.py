"""One job's frames, in the order in which they are denoised."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge.denoiser import Denoiser
from edge.offline.jobs import Job
from firmware_bridge.console import note, note_once
from firmware_bridge.errors import UserError
from firmware_bridge.files.writers import Destination
from firmware_bridge.profile import Profile
from firmware_bridge.readers import open_sources
from firmware_bridge.scale import check_window
from firmware_bridge.source import Source


@dataclass(frozen=True)
class Options:
    profile: Profile | None = None
    merge_repeats: bool = False
    replace: bool = False
    protected: tuple[Path | None, ...] = ()  # inputs other than frames


def open_input(job: Job, options: Options, denoiser: Denoiser) -> Source:
    """Which of a lab's frames are repeats is asked only where it changes the result."""
    grouped = Destination(job.output).is_scan or options.merge_repeats or denoiser.compound > 1
    return open_sources([job.input], options.profile, grouped)


class Task:
    """A job whose input is open. A lab's array comes back whole; of a scan, repeat 0 is denoised."""

    def __init__(self, job: Job, source: Source, options: Options, denoiser: Denoiser) -> None:
        self.job, self.source, self._merges = job, source, options.merge_repeats
        self.destination = Destination(job.output, [*source.files, *options.protected], options.replace)
        is_whole = not (self.destination.is_scan or source.layout.is_scan or self._merges)
        self._repeats = source.repeat_count if is_whole else 1
        self.count = self._repeats * source.frame_count
        self.layout = source.layout if self._repeats == source.repeat_count else source.layout.as_stack()
        self.info = replace(
            source.info,
            grain=denoiser.grain,
            compound=self._compound(denoiser.compound),
            merged=source.repeat_count if self._merges else 1,
        )
        check_window(source.info.window_db, denoiser.model.window_db)
        self.destination.check(self.count, source.stored_frame_bytes)
        if source.repeat_count > self._repeats and not self._merges:
            note(
                f"{job.input} has {source.repeat_count} repeats; repeat 0 is denoised. "
                "--merge-repeats uses them all."
            )
        if source.info.denoised_by:
            note(f"{job.input} has been denoised before, by {source.info.denoised_by}.")

    def _compound(self, asked: int) -> int:
        path = self.job.input
        if asked > 1 and self.source.joined_lengths.count(1) > 1 and self.source.frame_count > 1:
            raise UserError(
                f"--compound never mixes the frames of different files, and {path} has a file to each frame. "
                "If they are one volume, join them with probe-import and denoise that scan."
            )
        if asked > 1 and max(map(len, self.source.runs)) == 1:
            note_once(f"{path} has no neighbouring frames, so nothing is compounded.", ("alone", path.parent))
            return 1
        return asked

    def frames(self) -> Iterator["Pending"]:
        source, runs = self.source, self.source.runs
        if self._merges:
            from edge.merging import merged_frames

            means = merged_frames(source)
        for repeat in range(self._repeats):
            for run in runs:
                for frame in run:
                    raw = source.read(repeat, frame)
                    number = source.stored_number(repeat, frame) if self._repeats > 1 else None
                    yield Pending(self, raw, next(means) if self._merges else raw, frame == run.start, number)
        if self._merges:
            next(means, None)  # it tells at its end how many repeats were aligned
        source.clipping.check(self.job.input)


@dataclass(frozen=True)
class Pending:
    task: Task
    raw: np.ndarray
    given: np.ndarray  # to the denoiser
    starts_run: bool
    stored_number: int | None
