"""What a page may ask for. Each answer is a line of JSON, and then any pair of pictures as grey bytes."""

import asyncio
import json
import secrets
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from aiohttp import web

from edge.taps.channel import Borrower, Message
from edge.taps.lent import Exam
from edge.viewer.clips import Clip, HeldClip, RecordedClip
from edge.viewer.en_face import en_face
from edge.viewer.feed import PageFeed
from edge.viewer.library import PAGE_LENGTH, Library
from edge.viewer.shot import Shot
from firmware_bridge.errors import UserError

Result = TypeVar("Result")
GONE = "These frames are no longer held. Go back to the live picture, and freeze or open again."


class Routes:
    def __init__(self, link: Borrower, feed: PageFeed) -> None:
        self._link = link
        self._feed = feed
        self._library = Library(link.settings["folder"])
        self._reader = ThreadPoolExecutor(1)  # a slow disk must not hold up the live picture, nor Stop

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/news", self.news),
            web.get("/en-face", self.live_en_face),
            web.post("/freeze", self.freeze),
            web.get("/acquisitions", self.acquisitions),
            web.post("/open", self.open),
            web.get("/clips/{clip}/frame", self.frame),
            web.get("/clips/{clip}/en-face", self.clip_en_face),
            web.post("/clips/{clip}/release", self.release),
            web.post("/recorder/start", self.start),
            web.post("/recorder/{order:stop|resume}", self.order),
        ]

    async def news(self, request: web.Request) -> web.Response:
        """With the newest frame's pixels, unless the page says that it has `shown` them."""
        feed = self._feed
        news = feed.news()
        name = request.query.get("clip", "")
        if name in feed.clips:
            feed.clips[name] = feed.clips[name]  # which renews its life
        elif name:
            news["lost_clip"] = name
        if not feed.history.loop:
            return _answer(news)
        shot = feed.history.loop[-1]
        return _answer({**news, "frame": shot.facts}, None if _is_shown(shot, request) else shot)

    async def live_en_face(self, request: web.Request) -> web.Response:
        clip = HeldClip(self._feed.history.sweep.shots)
        picture = en_face(clip, -1, *_band(request)) if clip.shots else None
        return _answer(picture and picture.facts, picture)

    async def freeze(self, request: web.Request) -> web.Response:
        """The loop around the frame that is `shown`, so never another scene's."""
        history = self._feed.history
        clip = HeldClip(history.loop, history.sweep.shots)
        for index, shot in enumerate(clip.shots):
            if _is_shown(shot, request):
                return self._hold(clip, index)
        raise UserError(GONE)

    async def acquisitions(self, request: web.Request) -> web.Response:
        """Those that are named, or else a page of them from `before` a number."""
        named = request.query.getall("number", [])
        before = _number(request, "before", sys.maxsize, sys.maxsize)

        def read() -> Message:
            numbers = named or self._library.numbers(int(before))
            shown = named or numbers[:PAGE_LENGTH]
            return {"entries": list(map(self._library.entry, shown)), "more": len(numbers) > len(shown)}

        return _answer(await self._read(read))

    async def open(self, request: web.Request) -> web.Response:
        number = request.query.get("number", "")
        return self._hold(await self._read(lambda: RecordedClip(self._library.folder_of(number))), 0)

    async def frame(self, request: web.Request) -> web.Response:
        clip, index = self._place(request)
        shot = await self._read(lambda: clip.shot(index), clip)
        return _answer(shot.facts, shot)

    async def clip_en_face(self, request: web.Request) -> web.Response:
        clip, index = self._place(request)
        picture = await self._read(lambda: en_face(clip, index, *_band(request)), clip)
        return _answer(picture and picture.facts, picture)

    async def release(self, request: web.Request) -> web.Response:
        self._feed.clips.pop(request.match_info["clip"], None)
        return _answer(None)

    async def start(self, request: web.Request) -> web.Response:
        form = await request.post()
        exam = Exam(*(str(form.get(name, "")).strip() for name in ("subject", "site")))
        if not exam.subject:
            raise UserError("Enter a subject.")
        self._link.send({"start": {"subject": exam.subject, "site": exam.site}})
        return _answer(None, status=202)

    async def order(self, request: web.Request) -> web.Response:
        self._link.send({request.match_info["order"]: True})
        return _answer(None, status=202)

    def _hold(self, clip: Clip, index: int) -> web.Response:
        name = secrets.token_hex(8)
        self._feed.clips[name] = clip
        return _answer({"name": name, "index": index, **clip.summary()})

    def _place(self, request: web.Request) -> tuple[Clip, int]:
        clip = self._feed.clips.get(request.match_info["clip"])
        if clip is None:
            raise UserError(GONE)
        return clip, int(_number(request, "index", 0, len(clip.times_ms) - 1))

    async def _read(self, read: Callable[[], Result], clip: Clip | None = None) -> Result:
        if clip and clip.nbytes:  # it is in memory
            return read()
        return await asyncio.get_running_loop().run_in_executor(self._reader, read)


def _is_shown(shot: Shot, request: web.Request) -> bool:
    return request.query.get("shown") == "{scene}-{serial}".format(**shot.facts)


def _band(request: web.Request) -> tuple[float, float]:
    return _number(request, "top", 0, 1), _number(request, "bottom", 1, 1)


def _number(request: web.Request, name: str, default: float, most: float) -> float:
    try:
        if 0 <= (number := float(request.query.get(name, default))) <= float(most):
            return number
    except ValueError:
        pass
    raise UserError(f"{name} is a number from 0 to {most}.")


def _answer(facts: Any, shot: Shot | None = None, status: int = 200) -> web.Response:
    line = json.dumps(facts).encode() + b"\n"
    return web.Response(body=b"".join((line, shot.pair.data)) if shot else line, status=status)
