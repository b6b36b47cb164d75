"""Opens any file or folder of frames. Each format has a module here, imported when it is met."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from firmware_bridge.console import note_once
from firmware_bridge.errors import UserError
from firmware_bridge.profile import Profile
from firmware_bridge.readers.doubts import note_doubts, refuse_doubtful_scale, sampled
from firmware_bridge.readers.folders import frame_files
from firmware_bridge.readers.formats import WRITTEN, open_stored, reader_for, suffix_of
from firmware_bridge.readers.questions import with_tried_answers
from firmware_bridge.readers.series import Repeated, Series, group_repeats
from firmware_bridge.readers.stored import LabFile
from firmware_bridge.scale import Clipping, Undeclared
from firmware_bridge.source import Source


def open_source(path: str | Path, profile: Profile | None = None) -> Source:
    """The frames of a file, or of a folder's files in natural order."""
    return open_sources([Path(path)], profile)


def open_sources(paths: Sequence[Path], profile: Profile | None = None, grouped: bool = True) -> Source:
    """Files and folders as one series of frames. Every doubt about them is raised or noted here.

    Unless `grouped`, the profile's `repeats` are left as frames.
    """
    files = expand(paths)

    def try_profile(answer: Profile) -> None:
        with _open_files(paths[0], files, answer, grouped) as source:
            for frame in sampled(source):
                source.read(0, frame)

    try:
        source = _open_files(paths[0], files, profile, grouped)
    except Undeclared as question:
        raise with_tried_answers(question, profile or Profile(), files, try_profile) from None
    with ExitStack() as on_error:
        note_doubts(on_error.enter_context(source))
        on_error.pop_all()
    return source


def _open_files(path: Path, files: list[Path], profile: Profile | None, grouped: bool) -> Source:
    profile = replace(profile or Profile(), clipping=Clipping())  # each source keeps its own count
    if not grouped and profile.repeats and "repeat" not in (profile.axes or ()):
        profile = replace(profile, repeats=1)
    if files == [path]:
        source = open_file(path, profile)
    else:
        source = Series(path, files, lambda file: open_file(file, profile))
    with ExitStack() as on_error:
        on_error.enter_context(source)
        if not source.layout.is_scan:
            refuse_doubtful_scale(source)
            source = group_repeats(source, profile)
        on_error.pop_all()
    return source


def open_file(path: Path, profile: Profile | None) -> Source:
    """One file or recording, with the repeats that it declares itself."""
    check_present(path)
    if is_recording(path):
        from firmware_bridge.readers.recordings import Recording

        return Recording(path, profile)
    if reader_for(path) == "hdf5":
        from firmware_bridge.readers.scans import open_scan

        if scan := open_scan(path, profile):
            return scan
    with ExitStack() as resources:
        source = LabFile(path, open_stored(path, profile or Profile(), resources), profile)
        grouped = Repeated(source, *source.grouping) if source.grouping[0] > 1 else source
        source.resources = resources.pop_all()
    return grouped


def check_present(path: Path) -> None:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        if path.is_symlink():
            raise UserError(
                f"{path} is a link to {path.readlink()}, which is not there. Correct or remove it."
            ) from None
        raise UserError(f"There is no file or folder at {path}. Check the name.") from None
    if not (path.is_file() or path.is_dir()):
        raise UserError(f"{path} is a device or a pipe. Save the frames to a file first.")


def expand(paths: Sequence[Path]) -> list[Path]:
    """The paths, with each folder's files in its place. A recording stays whole."""
    files = []
    for path in paths:
        files += _without_results(frame_files(path)) if path.is_dir() and not is_recording(path) else [path]
    if len(files) > 1 and all(file.is_file() and reader_for(file) == "dicom" for file in files):
        from firmware_bridge.readers.dicom import in_series_order

        return in_series_order(files)
    return files


def _without_results(files: list[Path]) -> list[Path]:
    """A result that was saved among a folder's frames is no more of them."""
    raw = [file for file in files if not is_result(file)]
    if raw and len(raw) < len(files):
        note_once(f"{len(files) - len(raw)} denoised result(s) in {files[0].parent} are left out.")
    return raw or files


def is_result(path: Path) -> bool:
    """Whether the file shows that edge-denoise or probe-send wrote it."""
    try:
        if suffix_of(path) not in WRITTEN:
            return False
        if reader_for(path) == "hdf5":
            from firmware_bridge.readers.attributes import is_result_scan

            return is_result_scan(path)
        with ExitStack() as resources:
            return bool(open_stored(path, Profile(), resources).marked.denoised_by)
    except (UserError, OSError):
        return False  # whoever reads it will say why not


def is_recording(path: Path) -> bool:
    if not path.is_dir() and path.suffix.lower() != ".h5":
        return False
    from firmware_bridge.readers import recordings

    return recordings.is_recording(path)
