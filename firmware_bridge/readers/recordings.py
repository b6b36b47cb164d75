"""Recordings: numbered scan files ("segments") that hold frames in the order they arrived."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from firmware_bridge.errors import UserError
from firmware_bridge.frames import Shape
from firmware_bridge.profile import Profile
from firmware_bridge.readers.arrays import reading
from firmware_bridge.readers.attributes import is_result_scan, read_info, write_info
from firmware_bridge.readers.open_files import OpenFiles
from firmware_bridge.source import FRAMES_FIRST, Layout, ScanInfo, Source, runs_between

FORMAT = 1
SEGMENT_NAME = re.compile(r"(\d{4,})-(\d{5,})\.h5")  # acquisition, segment
HEADER = np.dtype(
    [
        ("stream", "<u8"),
        ("sequence", "<u8"),
        ("captured_ns", "<u8"),  # the probe's clock
        ("recorded_ns", "<u8"),  # the cart's, since 1970
        ("volume", "<u4"),
        ("position", "<u4"),
        ("repeat", "<u4"),
        ("denoised", "u1"),  # 0 where live mode skipped the frame
    ]
)
MAX_OPEN_FILES = 32


@dataclass(frozen=True)
class Kind:
    """What all the frames of one acquisition share."""

    shape: Shape
    dtype: str
    repeats: int
    info: ScanInfo
    model_id: str
    replayed: bool

    def datasets(self, frames: int) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
        """Shapes and types, in the order that a frame's parts are written: its valid mark is last."""
        return {
            "repeats": ((1, frames, *self.shape), np.dtype(self.dtype)),
            "denoised": ((frames, *self.shape), np.dtype(self.dtype)),
            "headers": ((frames,), HEADER),
            "valid": ((frames,), np.dtype("u1")),
        }

    def write(self, file: h5py.File) -> None:
        write_info(file, self.info)
        file.attrs.update(
            recording_format=FORMAT, repeats_sent=self.repeats, model_id=self.model_id, replayed=self.replayed
        )

    @classmethod
    def read(cls, file: h5py.File) -> "Kind":
        facts, pixels = file.attrs, file["repeats"]
        if facts["recording_format"] > FORMAT:
            raise UserError(
                f"{file.filename} was recorded by a newer release. Upgrade luswin-edge to read it."
            )
        repeats, replayed = int(facts["repeats_sent"]), bool(facts["replayed"])
        return cls(pixels.shape[2:], pixels.dtype.str, repeats, read_info(file), facts["model_id"], replayed)


class Arrivals:
    """The valid frames of a segment, or of a folder of them, in the order they arrived."""

    def __init__(self, path: Path) -> None:
        segments = [path] if path.is_file() else _segments_below(path)
        indexes = [_read_index(segment) for segment in segments]
        if not any(len(rows) for _, rows, _ in indexes):
            raise UserError(f"{path} has no frames: the recorder stopped before it wrote one.")
        kinds, rows, headers = zip(*indexes, strict=True)
        if len(set(kinds)) > 1:
            raise UserError(
                f"{path} holds acquisitions of different subjects, sites, models or frames. "
                f"Name one of them, such as {segments[-1].parent}."
            )
        self.segments = segments
        self.kind: Kind = kinds[0]
        self.headers = np.concatenate(headers)
        self._segment = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        self._row = np.concatenate(rows)
        self._open = OpenFiles(MAX_OPEN_FILES, lambda index: h5py.File(segments[index], "r"))

    @property
    def acquisitions(self) -> np.ndarray:
        """The name of each frame's."""
        names = np.array([segment.name.partition("-")[0] for segment in self.segments])
        return names[self._segment]

    def raw(self, arrival: int, depths: slice = slice(None)) -> np.ndarray:
        return self._read("repeats", arrival, (0, self._row[arrival], depths))

    def denoised(self, arrival: int, depths: slice = slice(None)) -> np.ndarray:
        return self._read("denoised", arrival, (self._row[arrival], depths))

    def close(self) -> None:
        self._open.close()

    def _read(self, dataset: str, arrival: int, place: tuple) -> np.ndarray:
        segment = self._segment[arrival]
        with reading(self.segments[segment]):
            return self._open[segment][dataset][place]


class Recording(Source):
    """`Arrivals` with repeats grouped by their headers, or one by one if no group is complete."""

    def __init__(self, path: Path, profile: Profile | None = None) -> None:
        self.path = Path(path)
        self._arrivals = Arrivals(self.path)
        kind = self._arrivals.kind
        headers = self._arrivals.headers
        self.info, scale = kind.info.under(profile)
        self.frame_shape = kind.shape
        self.dtype = scale.frame_dtype(kind.dtype)
        self._layout = Layout((), FRAMES_FIRST, np.dtype(kind.dtype), scale, is_scan=True)
        groups = _group(headers) if kind.repeats > 1 else []
        complete = [group for group in groups if len(group) == kind.repeats]
        self.incomplete_groups = len(groups) - len(complete)
        self._groups = np.array(complete) if complete else np.arange(len(headers))[:, None]
        self.frame_count, self.repeat_count = self._groups.shape
        firsts = self._groups[:, 0]
        self._runs = _runs(headers[firsts], self._arrivals.acquisitions[firsts])

    @property
    def files(self) -> list[Path]:
        return self._arrivals.segments

    @property
    def runs(self) -> list[range]:
        return self._runs

    @property
    def layout(self) -> Layout:
        return self._layout

    def read(self, repeat: int, frame: int) -> np.ndarray:
        name = f"{self.path}, repeat {repeat}, frame {frame},"
        return self._layout.scale.apply(self.read_stored(repeat, frame), name)

    def read_stored(self, repeat: int, frame: int) -> np.ndarray:
        return self._arrivals.raw(self._groups[frame, repeat])

    def read_denoised(self, frame: int) -> np.ndarray | None:
        arrival = self._groups[frame, 0]
        if not self._arrivals.headers["denoised"][arrival]:
            return None
        return self._layout.scale.apply(self._arrivals.denoised(arrival), f"{self.path}, denoised {frame},")

    def close(self) -> None:
        self._arrivals.close()


def is_recording(path: Path) -> bool:
    """True for a segment, an acquisition's folder, or a folder of acquisitions."""
    if path.is_dir():
        return any(map(is_recording, _segments_below(path)))
    if not h5py.is_hdf5(path):
        return False
    try:
        with h5py.File(path, "r") as file:
            return "recording_format" in file.attrs
    except OSError:
        return False  # damaged; the reader of scan files says so


def whole_acquisitions(paths: Iterable[Path], is_result: Callable[[Path], bool]) -> list[Path]:
    """The paths, with each acquisition's folder in place of its segments and of results saved among them."""
    paths = list(paths)
    folders = {path.parent for path in paths if SEGMENT_NAME.fullmatch(path.name)}
    whole = {f for f in folders if len({_numbers(s)[0] for s in _segments_below(f)}) == 1 and is_recording(f)}

    def stands_for(path: Path) -> Path:
        belongs = path.parent in whole and (SEGMENT_NAME.fullmatch(path.name) or is_result(path))
        return path.parent if belongs else path

    return list(dict.fromkeys(map(stands_for, paths)))


def _segments_below(folder: Path) -> list[Path]:
    """In order: the folder's own, or else its subfolders', unless it is a folder of other scans."""
    own = [path for path in folder.glob("*.h5") if not path.name.startswith(".")]
    segments = [path for path in own if SEGMENT_NAME.fullmatch(path.name)]
    if not segments:
        below = (path for path in folder.glob("*/*.h5") if not path.parent.name.startswith("."))
        segments = [path for path in below if SEGMENT_NAME.fullmatch(path.name)]
        if segments and not all(map(is_result_scan, own)):
            return []
    return sorted(segments, key=_numbers)


def _numbers(segment: Path) -> list[int]:
    return list(map(int, segment.stem.split("-")))


def _read_index(segment: Path) -> tuple[Kind, np.ndarray, np.ndarray]:
    try:
        with h5py.File(segment, "r") as file:
            kind, rows = Kind.read(file), np.flatnonzero(file["valid"][:])
            return kind, rows, file["headers"][:][rows]
    except (OSError, KeyError) as error:
        raise UserError(
            f"{segment} is damaged or is no recording ({error}). Move it away to read the other files."
        ) from error


def _runs(headers: np.ndarray, acquisitions: np.ndarray) -> list[range]:
    """Neighbours share an acquisition, a stream and a volume, and their positions never go back."""
    cuts = headers["position"][1:] < headers["position"][:-1]
    for values in (acquisitions, headers["stream"], headers["volume"]):
        cuts |= values[1:] != values[:-1]
    return runs_between(np.flatnonzero(cuts) + 1, len(headers))


def _group(headers: np.ndarray) -> list[list[int]]:
    """The arrivals that are repeats of one place, whether they came in a row or a volume apart."""
    groups: list[list[int]] = []
    latest: dict[tuple[int, ...], tuple[int, list[int]]] = {}
    for arrival, row in enumerate(headers[["stream", "volume", "position", "repeat"]].tolist()):
        place, repeat = row[:3], row[3]
        previous, group = latest.get(place, (repeat, []))
        if repeat <= previous:  # a new place, or the probe has come round to it again
            groups.append(group := [])
        group.append(arrival)
        latest[place] = repeat, group
    return groups
