"""One-core copies of an engine, which denoise frames side by side."""

from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np

from edge.compounding.windows import Window
from edge.denoiser.memory import refused_without_memory
from edge.denoiser.worker import Worker


class Twins:
    """Their threads and memory go when the last stream that uses them lets go."""

    def __init__(self, workers: list[Worker]) -> None:
        self.count = len(workers)
        self._pool = ThreadPoolExecutor(self.count)
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in workers:
            self._idle.put(worker)

    def start(self, window: Window, out: np.ndarray) -> Future[np.ndarray]:
        return self._pool.submit(self._denoise, window, out)

    def _denoise(self, window: Window, out: np.ndarray) -> np.ndarray:
        worker = self._idle.get()
        try:
            with refused_without_memory(out.shape):
                worker.denoise(window.compounded(), out)
        finally:
            self._idle.put(worker)
        return out
