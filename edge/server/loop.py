"""The frame loop: receive, denoise, reply. It waits for nothing but frames."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Event
from time import perf_counter_ns
from typing import Any

import numpy as np

from edge.engines import EngineFault
from edge.server.backlog import LIVE, Waiting
from edge.server.compounding import TEST, StreamDenoiser
from edge.server.counters import Counters
from edge.server.follower import Follower
from edge.server.gate import Gate
from edge.server.intake import Intake
from edge.server.outbox import Outbox
from edge.server.scaling import PROFILED, Scaling
from edge.server.troubles import Troubles
from edge.server.warming import WarmEngine
from edge.taps import Taps
from firmware_bridge import wire
from firmware_bridge.errors import UserError
from firmware_bridge.frames import check_frame, check_shape
from firmware_bridge.profile import Profile
from firmware_bridge.wire import Header, Status

WAIT_MS = 50
TICK_NS = 200_000_000
MIN_DRAIN_NS = 1_000_000
TOO_MANY = f"Keep at most {wire.MAX_IN_FLIGHT} frames, and {wire.MAX_PIXEL_BYTES} bytes of them, in flight."
NO_MEMORY = "The server has no memory for a frame of this size. Crop it."


class FrameLoop:
    def __init__(self, gate: Gate, engine: WarmEngine, taps: Taps, profile: Profile | None = None) -> None:
        self._gate = gate
        self._engine = engine
        self._taps = taps
        self._scaling = Scaling(profile) if profile else None
        self._denoise = StreamDenoiser(engine.denoiser)
        self._intake = Intake(gate.socket, self._refuse, self._describe, self._shed, self._denoise.at_once)
        self._outbox = Outbox(gate.socket)
        self._replies = [wire.FrameMessage() for _ in range(engine.denoiser.threads)]
        self._follower = Follower(gate.connections)
        self._all = Counters()
        self._followed = Counters()
        self._troubles = Troubles()
        self._undelivered = 0
        self._unfollowed = 0
        self._last_refusal = ""
        gate.socket.rcvtimeo = WAIT_MS

    def run(self, stop: Event, tick: Callable[[dict[str, Any]], None]) -> None:
        """Serves until `stop`, and gives `tick` the counters several times a second."""
        intake = self._intake
        rounds_ns = deque([0], maxlen=128)  # what the last few took, for each frame of a client
        tick_ns = listened_ns = perf_counter_ns()
        while not stop.is_set():
            intake.gather(max(MIN_DRAIN_NS, rounds_ns[-1] // 2))
            start_ns = perf_counter_ns()
            self._follower.listened(start_ns - listened_ns)
            listened_ns = start_ns
            self._taps.exchange()
            peers, frames = list(intake.backlogs), []
            for peer in peers:  # one frame each, so a flood starves nobody
                frames = intake.take(peer, alone=len(peers) == 1)
                self._serve(frames)
            now_ns = perf_counter_ns()
            if frames:
                rounds_ns.append((now_ns - start_ns) // len(frames))
            if now_ns >= tick_ns:
                tick_ns = now_ns + TICK_NS
                intake.work_ns = sorted(rounds_ns)[len(rounds_ns) // 4]  # its pace when nothing disturbs it
                if self._taps.url:
                    self._taps.publish({**self._followed.snapshot(now_ns), **self._troubles.current(now_ns)})
                tick(self.counters())
        self._record_unanswered()

    def counters(self) -> dict[str, Any]:
        return {
            "received": self._intake.received,
            **self._all.snapshot(perf_counter_ns()),
            "waiting": sum(len(backlog.frames) for backlog in self._intake.backlogs.values()),
            "undelivered": self._undelivered,
            "unfollowed": self._unfollowed,
            "clients": len(self._gate.connections),
            "rejected": self._gate.rejected,
            "clipped_percent": self._scaling.clipped_percent if self._scaling else 0,
            "last_refusal": self._last_refusal,
            "last_rejection": self._gate.last_rejection,
            **self._taps.report(),
        }

    def _serve(self, frames: list[Waiting]) -> None:
        """Several are denoised side by side. All are answered in order, refusals too."""
        answers = []
        for frame, message in zip(frames, self._replies, strict=False):
            try:
                answers.append(self._start(frame, message, len(frames)))
            except (UserError, MemoryError) as error:
                answers.append(partial(self._refuse, frame.peer, frame.header, _reason(error)))
        for answer in answers:
            answer()

    def _start(self, frame: Waiting, message: wire.FrameMessage, at_once: int) -> Callable[[], None]:
        start_ns = perf_counter_ns()
        header, pixels, raw = self._decode(frame)
        dtype = pixels.dtype if raw is pixels else pixels.real.dtype  # a field comes back as amplitude
        reply = message.pixels(pixels.shape, dtype, header.order)
        out = reply if raw is pixels else np.empty_like(raw)
        finish = self._denoise.start(frame, raw, out, self._taps.exam, own_core=at_once > 1)

        def answer() -> None:
            try:
                clean = finish()
                if self._scaling and raw is not pixels:
                    reply[...] = self._scaling.profile.restore(clean, dtype)
                server_us = min((perf_counter_ns() - start_ns) // at_once // 1000, 2**32 - 1)
                done = frame.header._replace(
                    status=Status.OK, pixel_type=wire.PIXEL_CODES[dtype], server_us=server_us
                )
                self._send(frame.peer, message.finish(done))
            except (UserError, MemoryError) as error:
                self._refuse(frame.peer, frame.header, _reason(error))
            except EngineFault as error:
                self._refuse(
                    frame.peer, frame.header, f"The engine failed, and the server is ending: {error}"
                )
                raise
            else:
                self._account("denoised", frame, header, raw, clean, start_ns)

        return answer

    def _shed(self, frame: Waiting) -> None:
        try:
            header, _, raw = self._decode(frame)
            check_frame(raw)
        except (UserError, MemoryError) as error:
            return self._refuse(frame.peer, frame.header, _reason(error))
        if header.flags & LIVE:
            self._send(frame.peer, frame.header._replace(status=Status.DROPPED).pack())
        else:
            self._send(frame.peer, frame.header._replace(status=Status.BUSY).pack() + TOO_MANY.encode())
        self._account(
            "dropped" if header.flags & LIVE else "busy", frame, header, raw, None, perf_counter_ns()
        )

    def _record_unanswered(self) -> None:
        for backlog in self._intake.backlogs.values():
            for frame in backlog.frames:
                with suppress(UserError, MemoryError):
                    header, _, raw = self._decode(frame)
                    check_frame(raw)
                    if not header.flags & TEST and self._follower.follows(frame, through_silence=True):
                        self._taps.offer(header, raw, None, self._follower.sender, header is not frame.header)

    def _decode(self, frame: Waiting) -> tuple[Header, np.ndarray, np.ndarray]:
        """The header (a new one if our profile applies), the pixels as sent, and the frame that they mean."""
        pixels = wire.read_pixels(frame.header, frame.message.buffer)
        if self._scaling is None or frame.header.flags & PROFILED:
            return frame.header, pixels, pixels
        header, raw = self._scaling.apply(frame.header, pixels)
        return header, pixels, raw

    def _account(
        self,
        fate: str,
        frame: Waiting,
        header: Header,
        raw: np.ndarray,
        clean: np.ndarray | None,
        start_ns: int,
    ) -> None:
        now_ns = perf_counter_ns()
        age_ns = now_ns - frame.captured_ns
        self._all.add(fate, now_ns, age_ns, frame.missing)
        if header.flags & TEST:
            return
        if self._follower.follows(frame, self._taps.holds_sender):
            self._followed.add(fate, now_ns, age_ns, frame.missing)
            self._troubles.followed(fate, now_ns)
            scaled_here = header is not frame.header
            waited_ns = start_ns - frame.captured_ns
            self._taps.offer(header, raw, clean, self._follower.sender, scaled_here, age_ns, waited_ns)
        else:
            self._unfollowed += 1
            self._troubles.unfollowed(now_ns)

    def _refuse(self, peer: bytes, header: Header, reason: str) -> None:
        self._send(peer, header._replace(status=Status.REFUSED).pack() + reason.encode())
        self._all.add("refused", perf_counter_ns())
        self._last_refusal = reason
        if not header.flags & TEST:
            self._troubles.refused(reason, perf_counter_ns())

    def _describe(self, peer: bytes, header: Header) -> None:
        denoiser = self._engine.denoiser
        with suppress(UserError, MemoryError):  # a size that is absent or bad is refused with its first frame
            check_shape((header.depth, header.alines))
            dtype = wire.PIXEL_TYPES[header.pixel_type if header.pixel_type in (2, 3) else 1]
            alone = len(self._gate.connections) <= 1  # or a running probe would wait for more compiling
            self._engine.prepare((header.depth, header.alines), dtype, side_by_side=alone)
        description = {
            "model": vars(denoiser.model),
            "engine": denoiser.engine_name,
            "device": denoiser.device,
            "frame_shapes": denoiser.frame_shapes,
            "grain": denoiser.grain,
            "compound": denoiser.compound,
            "counters": self.counters(),
        }
        self._send(peer, header._replace(status=Status.OK).pack() + json.dumps(description).encode())

    def _send(self, peer: bytes, message: bytes | memoryview) -> None:
        self._undelivered += not self._outbox.send(peer, message)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else NO_MEMORY
