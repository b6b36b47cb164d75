"""Many frames: one to a core, wherever that is quicker than all cores on each."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from itertools import chain, groupby, islice
from time import perf_counter

import numpy as np

from edge.compounding.windows import Window
from edge.denoiser.memory import refused_without_memory
from edge.denoiser.twins import Twins
from edge.denoiser.worker import Worker
from edge.engines import Engine
from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape
from firmware_bridge.process import HomeProcess

Task = tuple[Window, np.ndarray]  # with the array for its result

# Side by side, frames take up to two fifths less time, but each core must first compile their size. That
# is done once the work ahead is certain to repay it or, failing that, once the work behind dwarfs it.
COMPILES_AHEAD, COMPILES_BEHIND = 4, 8  # for each core
SIDE_BY_SIDE_PIXELS = 2**19  # larger frames share all cores in turn, so that memory stays bounded
SHORTEST_FRAME_S = 0.0005  # a quicker frame is done before another thread has woken


class Crew:
    """The engine on all its cores, and its one-core twins. Threads may share it."""

    def __init__(self, engine: Engine, grain: float, threads: int) -> None:
        self._worker = Worker(engine, grain)
        self._grain = grain
        self._threads = threads
        self._lock = threading.Lock()
        self._home = HomeProcess("Denoiser")
        self._closed = False
        self._turn_to(None)

    def _turn_to(self, shape: tuple[int, ...] | None) -> None:
        """Twins serve one size."""
        self._shape = shape
        self._twins: Twins | None = None
        self._frames_done = 0
        self._frame_s = 0.0  # the quickest so far

    def prepare(self, shape: Shape, dtype: np.dtype) -> None:
        self.check_usable()
        with self._lock, refused_without_memory(shape):
            self._worker.prepare(shape, dtype)

    def prepare_twins(self, shape: Shape, dtype: np.dtype) -> None:
        self.check_usable()
        if self.twins_for(shape) or self._cores_for(shape) == 1:
            return
        self._turn_to(shape)
        with refused_without_memory(shape):
            workers = self._one_core_workers()
            for worker in workers:
                worker.prepare(shape, dtype)
        self._twins = Twins(workers) if workers else None

    def twins_for(self, shape: tuple[int, ...]) -> Twins | None:
        return self._twins if shape == self._shape else None

    def denoise(self, window: Window, out: np.ndarray) -> np.ndarray:
        self._home.check()  # before the lock, which a fork may have copied while it was held
        with self._lock:
            self.check_usable()
            self._worker.denoise(window.compounded(), out)
        return out

    def denoise_all(self, tasks: Iterable[Task], at_least: int) -> Iterator[np.ndarray]:
        """In order. `at_least` is how many tasks are known to come."""
        for shape, alike in groupby(tasks, key=lambda task: task[1].shape):
            if shape != self._shape:
                self._turn_to(shape)
            with refused_without_memory(shape):
                yield from self._of_one_size(alike, at_least, self._cores_for(shape))
            at_least = 0  # sizes change, so the count no longer tells how many of each there are

    def _of_one_size(self, tasks: Iterator[Task], ahead: int, cores: int) -> Iterator[np.ndarray]:
        for task in tasks:
            if cores > 1 and (twins := self._twins or self._twins_if_they_pay(ahead, cores)):
                first = [task, *islice(tasks, cores - 1)]
                if len(first) == cores:
                    yield from self._side_by_side(chain(first, tasks), twins)
                else:
                    yield from (self.denoise(*last) for last in first)
                return
            started = perf_counter()
            clean = self.denoise(*task)
            took = perf_counter() - started
            self._frame_s = min(self._frame_s or took, took)
            self._frames_done += 1
            ahead -= 1
            yield clean

    def _cores_for(self, shape: tuple[int, ...]) -> int:
        return self._threads if shape[0] * shape[1] <= SIDE_BY_SIDE_PIXELS else 1

    def _twins_if_they_pay(self, ahead: int, cores: int) -> Twins | None:
        if self._frames_done < 3 or self._frame_s < SHORTEST_FRAME_S:  # the first frames are slow
            return None
        compile_frames = self._worker.slowest_prepare_s * cores / self._frame_s
        if ahead < COMPILES_AHEAD * compile_frames and self._frames_done < COMPILES_BEHIND * compile_frames:
            return None
        if workers := self._one_core_workers():
            self._twins = Twins(workers)
        return self._twins

    def _one_core_workers(self) -> list[Worker]:
        """None, for an engine that has no twins."""
        engines = [self._worker.engine.twin() for _ in range(self._threads)]
        if not all(engines):
            self._threads = 1
        return [Worker(engine, self._grain) for engine in engines if engine]

    def _side_by_side(self, tasks: Iterator[Task], twins: Twins) -> Iterator[np.ndarray]:
        def oldest() -> np.ndarray:
            self.check_usable()
            return pending.popleft().result()

        pending: deque[Future[np.ndarray]] = deque()
        try:
            for task in tasks:
                self.check_usable()
                pending.append(twins.start(*task))
                if len(pending) > 2 * twins.count:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            if self._home.is_current:  # so that nothing writes into the caller's array afterwards
                wait(pending)

    def check_usable(self) -> None:
        self._home.check()
        if self._closed:
            raise UserError("This Denoiser is closed. Use it inside its `with` block, or make another.")

    def close(self) -> None:
        if not self._home.is_current:
            return
        with self._lock:
            if not self._closed:
                self._closed = True
                self._turn_to(None)
                self._worker.engine.close()
