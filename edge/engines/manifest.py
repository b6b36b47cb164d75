"""An engine file: a ZIP of a manifest and the parts whose hashes it lists."""

import hashlib
import json
import shlex
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edge.cart import places
from edge.graph.metadata import ModelInfo
from edge.models import NAMED
from firmware_bridge.console import note
from firmware_bridge.errors import UserError
from firmware_bridge.frames import PROBE_SHAPE, Shape
from firmware_bridge.output import OutputKind

FORMAT = 1
MANIFEST = "manifest.json"


class UnfitEngine(UserError):
    """An engine file that cannot serve on this machine, however often it is tried."""


@dataclass
class Manifest:
    kind: str  # the file's suffix
    model: str  # its `ModelInfo`
    source: str  # a shipped model's name, or where the model lay
    source_sha256: str
    precision: str
    sm: int
    shapes: list[Shape]  # of the reference frames; a plan takes no others
    tolerance: float  # RMS error allowed on those, in grey levels of 255
    library: str = ""  # what built it, with its version
    gpu: str | None = None  # the GPU that it was built and checked on
    mapped: bool | None = None  # whether kernels reach into host memory; None: if the GPU is integrated
    program: dict[str, Any] = field(default_factory=dict)  # a fused engine's kernels and launches
    frame_ms: float | None = None  # host to host on `gpu`, for a uint8 frame of the first size asked for


@dataclass
class EngineFile:
    path: Path
    manifest: Manifest
    parts: dict[str, bytes]

    @property
    def model(self) -> ModelInfo:
        return ModelInfo.from_json(self.manifest.model)

    def command(self, shapes: Iterable[Shape] = (), precision: str | None = None) -> str:
        """What builds this engine again, for these frame sizes too."""
        manifest = self.manifest
        words = ["edge-build", manifest.source, "-o", str(self.path)]
        shapes = [*manifest.shapes, *shapes]
        if manifest.kind == ".plan" and shapes != [PROBE_SHAPE]:
            words += [word for shape in shapes for word in ("--frame", size_name(shape))]
        if (precision or manifest.precision) == "fp16":
            words += ["--precision", "fp16"]
        return shlex.join(words)

    def stale(self, reason: str) -> UnfitEngine:
        cure = _reinstall(self.path) or self.command()
        return UnfitEngine(f"{self.path} {reason}. Build it again on this machine: {cure}")

    def write(self, path: Path) -> None:
        hashes = {name: sha256(data) for name, data in self.parts.items()}
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(
                MANIFEST, json.dumps({"format": FORMAT, **asdict(self.manifest), "parts": hashes})
            )
            for name, data in self.parts.items():
                archive.writestr(name, data)


def read_engine(path: Path) -> EngineFile:
    """Refuses a file that is damaged, foreign, or older than the user's model."""
    build = _reinstall(path) or f"edge-build shipped -o {shlex.quote(str(path))}"
    cure = f"Build one, from your model or the shipped one: {build}"
    with path.open("rb") as stream:
        try:
            archive = zipfile.ZipFile(stream)
            fields = json.loads(archive.read(MANIFEST))
            newer = fields.pop("format") > FORMAT
            hashes = fields.pop("parts", {})
            parts = {name: archive.read(name) for name in hashes}
            manifest = None if newer else Manifest(**fields)
        except (
            zipfile.BadZipFile,
            zlib.error,
            KeyError,
            TypeError,
            ValueError,
            OSError,
            RuntimeError,
        ) as error:
            raise UnfitEngine(f"{path} is cut short, damaged, or not from edge-build. {cure}") from error
    if manifest is None:
        raise UnfitEngine(f"{path} comes from a newer release of luswin-edge than this one. {cure}")
    if manifest.kind != path.suffix.lower():
        raise UnfitEngine(f"{path} is a {manifest.kind} engine under the wrong suffix. Rename it. Or: {cure}")
    manifest.shapes = [(depth, alines) for depth, alines in manifest.shapes]
    file = EngineFile(path, manifest, parts)
    if hashes != {name: sha256(data) for name, data in parts.items()}:
        raise file.stale("was changed after it was built")
    source = NAMED.get(manifest.source, Path(manifest.source))
    if source.is_file() and sha256(source.read_bytes()) != manifest.source_sha256:
        if manifest.source not in NAMED:
            raise file.stale(f"is stale: its model, {manifest.source}, has changed since it was built")
        # An upgrade changed it, not the user, and must not stop a cart.
        note(str(file.stale(f"runs {file.model.id}, which an earlier release shipped")))
    return file


def _reinstall(path: Path) -> str | None:
    """The service's engines are the installer's to build."""
    return f"{places.INSTALL} --offline" if path.is_relative_to(places.STATE) else None


def _has_manifest(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(MANIFEST)).keys() >= {"format", "kind", "source_sha256", "parts"}


ENGINE = OutputKind("engine", _has_manifest)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def size_name(shape: Shape) -> str:
    return "{}x{}".format(*shape)
