"""Denoises files: which result goes where, and one stream of frames through them all."""

import itertools
import os
import sys
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge.denoiser import Denoiser
from firmware_bridge.console import progress
from firmware_bridge.errors import UserError
from firmware_bridge.files import writers
from firmware_bridge.profile import Profile, check_window
from firmware_bridge.readers import READERS, frame_files, holds_raw_frames, open_source
from firmware_bridge.readers.series import ungrouped
from firmware_bridge.source import Source


@dataclass(eq=False)
class Job:
    input: Path
    output: Path
    error: Exception | None = None


def plan_jobs(source: Path, output: str, file_format: str | None) -> list[Job]:
    target = Path(output)
    if not source.exists():
        raise UserError(f"There is no file or folder at {source}. Check the name.")
    # A folder's name may have a dot in it, but a mistyped format must not make a folder.
    names_file = target.suffix.lower() in READERS or (target.suffix and not source.is_dir())
    if names_file and not (target.is_dir() or output.endswith(("/", os.sep))):
        if file_format and not target.suffix.lower().startswith(f".{file_format}"):
            raise UserError(
                f"--format {file_format} contradicts the name {target}. Drop it, or name a folder."
            )
        return [Job(source, target)]
    if target.is_file():
        raise UserError(
            f"{target} is a file of no known format. Name a folder, or a .h5, .npy, .tif or .png."
        )
    root, files = (source, _files_below(source, target)) if source.is_dir() else (source.parent, [source])
    suffixes = {file: f".{file_format}" if file_format else _suffix_like(file) for file in files}
    names = {file: file.relative_to(root) if file != root else Path(file.resolve().name) for file in files}
    short = {file: _result_name(file, names[file], suffixes[file]) for file in files}
    uses = Counter(str(name).casefold() for name in short.values())
    jobs = []
    for file, name in short.items():  # a.jpg beside a.png gives a.jpg.png
        clashes = uses[str(name).casefold()] > 1 and name != names[file]
        jobs.append(Job(file, target / (f"{names[file]}{suffixes[file]}" if clashes else name)))
    taken = Counter(path.resolve() for job in jobs for path in (job.input, job.output))
    if clash := next((job.output for job in jobs if taken[job.output.resolve()] > 1), None):
        raise UserError(
            f"{clash} is an input or another file's result, and would be lost. Choose another OUT."
        )
    return jobs


def _files_below(folder: Path, output: Path) -> list[Path]:
    from firmware_bridge.readers.recordings import whole_acquisitions

    files = frame_files(folder, recursive=True)
    if folder.resolve() in output.resolve().parents:  # earlier results are no input
        results = folder / output.resolve().relative_to(folder.resolve())
        files = [file for file in files if results not in file.parents]
    if not files:
        raise UserError(f"{folder} holds no files of frames outside {output}. Choose another OUT.")
    return whole_acquisitions(files, lambda file: not holds_raw_frames(file))


def _suffix_like(file: Path) -> str:
    if file.suffix.lower() in writers.SUFFIXES:
        return file.suffix
    kind = "hdf5" if file.is_dir() else READERS.get(file.suffix.lower(), "")
    return {"hdf5": ".h5", "image": ".png", "tiff": ".tif"}.get(kind, ".npy")


def _result_name(file: Path, name: Path, suffix: str) -> Path:
    return name.with_suffix(suffix) if file.suffix.lower() in READERS else Path(f"{name}{suffix}")


def denoise_files(denoiser: Denoiser, jobs: list[Job], profile: Profile | None) -> bool:
    """True if all went well. A bad file among several is reported, and the others are still done."""
    check_window(profile.window_db if profile else None, denoiser.model.window_db)
    started, frames = time.perf_counter(), 0
    in_flight: deque[tuple[Job, Source, np.ndarray]] = deque()

    def raw_frames() -> Iterator[np.ndarray]:
        for job in jobs if len(jobs) == 1 else progress(jobs, len(jobs), "denoise", "file"):
            try:
                with ExitStack() as resources:
                    source = _open(job, profile, denoiser, resources)
                    inputs = source.inputs()
                    for raw in inputs if len(jobs) > 1 else progress(inputs, source.frame_count, "denoise"):
                        in_flight.append((job, source, raw))
                        yield raw
                (profile or Profile()).clipping.check()
            except (UserError, OSError) as error:
                job.error = error

    # One stream for all files keeps every core busy on folders of single frames too.
    results = ((*in_flight.popleft(), clean) for clean in denoiser.stream(raw_frames()))
    for (job, source), group in itertools.groupby(results, key=lambda result: result[:2]):
        try:
            with writers.open_writer(job.output, source, denoiser.model.id) as write:
                for _, _, raw, clean in group:
                    write(raw, clean)
                if job.error:
                    raise job.error
            frames += source.frame_count
        except (UserError, OSError) as error:
            if error is not job.error:  # the engine or the disk, which would fail every other file too
                raise
    failed = [job for job in jobs if job.error]
    for job in failed:
        print(f"error: {job.error}", file=sys.stderr)
    if frames:
        (profile or Profile()).clipping.report()
        where = jobs[0].output if len(jobs) == 1 else f"{len(jobs) - len(failed)} of {len(jobs)} files"
        seconds = time.perf_counter() - started
        print(
            f"{where}: {frames} frame(s) in {seconds:.1f} s, by {denoiser.model.id} on {denoiser.engine_name}"
        )
    return not failed


def _open(job: Job, profile: Profile | None, denoiser: Denoiser, resources: ExitStack) -> Source:
    """A lab's array comes back whole, repeats and all. Of a scan, repeat 0 is denoised."""
    keeps_shape = job.output.suffix.lower() not in writers.SCAN_SUFFIXES
    if keeps_shape and profile and profile.repeats and "repeat" not in (profile.axes or ()):
        profile = replace(profile, repeats=1)
    source = resources.enter_context(open_source(job.input, profile))
    source = ungrouped(source) if keeps_shape else source
    check_window(source.info.window_db, denoiser.model.window_db)
    writers.check_output(job.output, source)
    if holds_raw_frames(job.output):  # as when `edge-denoise *.tif` matches two files
        raise UserError(
            f"{job.output} holds frames that are no earlier result. Delete it, or choose another OUT."
        )
    if source.repeat_count > 1:
        print(f"note: {job.input} has {source.repeat_count} repeats; repeat 0 is denoised.", file=sys.stderr)
    if source.info.denoised_by:
        print(f"note: {job.input} has been denoised before, by {source.info.denoised_by}.", file=sys.stderr)
    return source
