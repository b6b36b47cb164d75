"""Plays a source of frames to a server, as the probe would."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Event
from time import monotonic

from firmware_bridge.client import Client, Item, Place, Reply
from firmware_bridge.client.tally import Tally
from firmware_bridge.console import end_on_signal, progress
from firmware_bridge.errors import UserError
from firmware_bridge.frames import PROBE_FPS
from firmware_bridge.probe.octproz import OctprozStream
from firmware_bridge.probe.saving import Output
from firmware_bridge.profile import Profile, check_window
from firmware_bridge.source import Source
from firmware_bridge.wire import Status


@dataclass(frozen=True)
class Plan:
    live: bool
    fps: float | None
    all_repeats: bool
    loop: bool
    frames: int | None
    out: Path | None


def play(source: Source, client: Client, plan: Plan, profile: Profile | None) -> None:
    if source.info.denoised_by:
        raise UserError(f"{source.path} is already denoised. Send the raw frames that it was made from.")
    model, ending, tally = client.describe()["model"], Event(), Tally()
    check_window(source.info.window_db, model["window_db"])
    repeats = source.repeat_count if plan.all_repeats else 1
    if isinstance(source, OctprozStream):
        items, fps, endless = iter(source), plan.fps, True
    else:
        items, fps, endless = (
            _replay(source, repeats, plan.loop),
            plan.fps or PROBE_FPS * plan.live,
            plan.loop,
        )
    if endless:  # Ctrl-C is then its ordinary end, and keeps the output
        end_on_signal(ending)
    items, total = (
        _until(items, plan.frames, ending),
        plan.frames or (0 if endless else source.frame_count * repeats),
    )
    with Output(plan.out, source, model["id"]) if plan.out else nullcontext() as output:
        replies = client.stream(output.sending(items) if output else items, plan.live, fps)
        try:
            for reply in progress(_noting_silence(replies, client.address), total, "sent"):
                tally.add(reply)
                if output:
                    output.add(reply)
        except (UserError, OSError):
            if output and output.count and isinstance(source, OctprozStream):  # they cannot be sent again
                output.close()
                print(f"Kept the first {output.count} frames in {plan.out}")
            raise
        if output and profile and not endless:
            profile.clipping.check()
    print(tally)
    if profile:
        profile.clipping.report()
    if not tally.statuses:
        raise UserError(f"No frame came from {source.path}.")
    if tally.lost and not ending.is_set():
        client.describe()  # fails if the server is gone for good
    if output:
        print(f"Wrote {output.count} frames from model {model['id']} to {plan.out}")


def _replay(source: Source, repeats: int, loop: bool) -> Iterator[Item]:
    """Each pass over the source is one volume."""
    for volume in count() if loop and source.frame_count else range(1):
        for position in range(source.frame_count):
            for repeat in range(repeats):
                yield source.read(repeat, position), Place(volume, position, repeat, repeats)


def _until(items: Iterable[Item], limit: int | None, ending: Event) -> Iterator[Item]:
    sent = 0
    for item in items:
        yield item
        sent += item is not None
        if sent == limit or ending.is_set():
            return


def _noting_silence(replies: Iterable[Reply], address: str) -> Iterator[Reply]:
    heard, silent = monotonic(), False
    for reply in replies:
        if reply.header.status != Status.LOST:
            if silent:
                print(f"{address} answers again.", file=sys.stderr)
            heard, silent = monotonic(), False
        elif not silent and monotonic() - heard > 1:
            print(f"No answer from {address}. Frames are lost until it is back.", file=sys.stderr)
            silent = True
        yield reply
