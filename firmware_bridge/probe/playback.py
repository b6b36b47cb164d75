"""Plays frames to a server, as the probe would."""

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from threading import Event
from time import monotonic

from firmware_bridge.client import Client, Item, Reply
from firmware_bridge.client.tally import Tally
from firmware_bridge.console import end_on_signal, progress
from firmware_bridge.errors import UserError
from firmware_bridge.files.writers import Destination
from firmware_bridge.frames import PROBE_FPS
from firmware_bridge.probe.feed import Feed
from firmware_bridge.probe.saving import Saver
from firmware_bridge.scale import check_window
from firmware_bridge.wire import Status


@dataclass(frozen=True)
class Plan:
    live: bool
    fps: float | None
    frames: int | None
    out: Destination | None


def play(feed: Feed, client: Client, plan: Plan) -> None:
    if feed.info.denoised_by:
        raise UserError(f"{feed.name} is already denoised. Send the raw frames that it was made from.")
    total = min(filter(None, (feed.count, plan.frames)), default=0)
    if plan.out:
        plan.out.check(math.ceil(total / feed.repeats) or None, feed.frame_bytes)
    server = client.describe(like=feed.first_frame)
    ending, tally = Event(), Tally()
    check_window(feed.info.window_db, server["model"]["window_db"])
    fps = plan.fps or (PROBE_FPS if plan.live and not feed.is_captured else None)
    if feed.count is None:  # Ctrl-C is then its ordinary end, and keeps the output
        end_on_signal(ending)
    items = _until(feed.items, plan.frames, ending)
    with Saver(plan.out, feed, server) if plan.out else nullcontext() as saver:
        replies = client.stream(saver.sending(items) if saver else items, plan.live, fps)
        try:
            for reply in progress(_noting_silence(replies, client.address), total, "sent"):
                tally.add(reply)
                if saver:
                    saver.add(reply)
        except (UserError, OSError):
            if plan.out and saver and saver.count and feed.is_captured:
                saver.close()
                print(f"Kept the first {saver.count} frames in {plan.out.path}")
            raise
        if saver and not feed.is_captured:
            feed.clipping.check(feed.name)
    print(tally)
    feed.clipping.report()
    if not tally.statuses:
        raise UserError(f"No frame came from {feed.name}.")
    if tally.lost and not ending.is_set():
        client.describe()  # fails if the server is gone for good
    if plan.out and saver:
        print(f"Wrote {saver.count} frames from model {server['model']['id']} to {plan.out.path}")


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
