"""One stream of frames through all the jobs, which keeps every core busy on folders of single frames too."""

import itertools
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import numpy as np

from edge.denoiser import Denoiser
from edge.grain import MODEL_GRAIN
from edge.offline.inputs import Options, Pending, Task, open_input
from edge.offline.jobs import Job
from firmware_bridge.console import print_error, progress
from firmware_bridge.errors import UserError, explain
from firmware_bridge.files.writers import Result, open_writer
from firmware_bridge.scale import Clipping, check_window, suggesting_window


def denoise_files(denoiser: Denoiser, jobs: list[Job], options: Options) -> bool:
    """True if all went well. A bad file among several is reported, and the others are still done."""
    check_window(options.profile.window_db if options.profile else None, denoiser.model.window_db)
    started, frames, clipping = time.perf_counter(), 0, Clipping()
    with suggesting_window(denoiser.model.window_db), closing(_read(jobs, options, denoiser)) as inputs:
        results = _denoised(denoiser, inputs, len(jobs))
        for task, own in itertools.groupby(results, key=lambda result: result[0].task):
            if _write(task, own, denoiser.model.id):
                frames += task.count
                clipping.add(task.source.clipping)
    for job in jobs:
        if job.error:
            message = explain(job.error)
            is_named = len(jobs) == 1 or str(job.input) in message
            print_error(UserError(message if is_named else f"{job.input}: {message}"))
    done = sum(not job.error for job in jobs)
    if done:
        clipping.report()
        where = jobs[0].output if len(jobs) == 1 else f"{done} of {len(jobs)} files"
        seconds = time.perf_counter() - started
        print(f"{where}: {frames} frame(s) in {seconds:.1f} s, by {_method(denoiser, options)}")
    return done == len(jobs)


def _read(jobs: list[Job], options: Options, denoiser: Denoiser) -> Generator[Pending, None, None]:
    for job in jobs if len(jobs) == 1 else progress(jobs, len(jobs), "denoise", "file"):
        if job.error:
            continue
        try:
            with open_input(job, options, denoiser) as source:
                task = Task(job, source, options, denoiser)
                yield from task.frames() if len(jobs) > 1 else progress(task.frames(), task.count, "denoise")
        except (UserError, OSError) as error:
            job.error = error.with_traceback(None)  # which would keep the file's frames in memory


def _denoised(
    denoiser: Denoiser, inputs: Iterator[Pending], job_count: int
) -> Iterator[tuple[Pending, np.ndarray]]:
    first = next(inputs, None)
    if first is None:
        return
    in_flight: deque[Pending] = deque()
    volume = 0

    def volume_of(pending: Pending) -> int:
        nonlocal volume
        volume += pending.starts_run
        return volume

    def frames(run: Iterable[Pending]) -> Iterator[np.ndarray]:
        for pending in run:
            in_flight.append(pending)
            yield pending.given

    volumes = (frames(run) for _, run in itertools.groupby(itertools.chain([first], inputs), volume_of))
    for clean in denoiser.stream_volumes(volumes, at_least=first.task.count + job_count - 1):
        yield in_flight.popleft(), clean


def _write(task: Task, results: Iterable[tuple[Pending, np.ndarray]], model_id: str) -> bool:
    """False if the input failed on the way. A fault of the engine or the disk would fail every file."""
    try:
        with open_writer(task.destination, task.info, task.layout, model_id) as write:
            for pending, clean in results:
                write(Result(pending.raw, clean, pending.starts_run, pending.stored_number))
            if task.job.error:
                raise task.job.error
    except (UserError, OSError) as error:
        if error is not task.job.error:
            raise
    return not task.job.error


def _method(denoiser: Denoiser, options: Options) -> str:
    return (
        f"{denoiser.model.id} on {denoiser.engine_name}"
        + (f", grain {denoiser.grain:.3g}" if denoiser.grain != MODEL_GRAIN else "")
        + (f", compounding {denoiser.compound} frames" if denoiser.compound > 1 else "")
        + (", repeats merged" if options.merge_repeats else "")
    )
