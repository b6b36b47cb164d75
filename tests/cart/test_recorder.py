"""The recorder as a process: beside a real server, killed, stalled and out of space."""

import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest

from edge.taps import slots
from firmware_bridge.client import Client, Place
from firmware_bridge.errors import UserError
from firmware_bridge.readers.recordings import Recording
from firmware_bridge.simulator import SimulatedSkin
from firmware_bridge.wire import Flag
from tests.bridge.servers import eventually, serving
from tests.cart.rig import Rig, ask, numbered


def child(module, parent=None):
    return eventually(lambda: [p for p in psutil.Process(parent).children() if module in p.cmdline()])[0]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def intact_sequences(folder, shape=(32, 48)):
    """Opens every file as a stranger would, and checks each valid frame against its sequence number."""
    sequences = []
    for path in sorted(folder.rglob("*.h5")):
        with h5py.File(path) as file:
            for row in np.flatnonzero(file["valid"][:]):
                sequences.append(int(file["headers"][row]["sequence"]))
                np.testing.assert_array_equal(file["repeats"][0, row], numbered(sequences[-1], shape))
    return sequences


def test_a_served_stream_is_recorded_for_the_other_commands(make_model, run, tmp_path):
    skin, folder = SimulatedSkin((96, 128)), tmp_path / "recordings"
    looks = [skin.scan(position, repeats=3).repeats for position in range(3)]
    frames = [(np.asfortranarray(looks[p][r]), Place(0, p, r, 3)) for r in range(3) for p in range(3)][:-1]
    with serving(make_model("clean = Mul(frames, frames)"), "--record", folder, umask=0) as server:
        with Client(server.address, flags=Flag.TEST) as client:
            client.denoise(looks[0][0])
        with Client(server.address, flags=Flag.SIMULATED, pixel_um=(4, 8)) as client:
            replies = [reply.clean for reply in client.stream(frames)]
            model_id = client.describe()["model"]["id"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *folder.rglob("*")])
    (path,) = folder.glob("*/*")
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["repeats"][0], [frame for frame, _ in frames])
        np.testing.assert_array_equal(file["denoised"], replies)
        assert file.attrs["model_id"] == model_id
        assert file.attrs["simulated"] and list(file.attrs["pixel_um"]) == [4, 8]
        assert all(
            np.all(np.diff(file["headers"][name].astype(int)) > 0) for name in ("sequence", "recorded_ns")
        )
    done = run("edge-truth", folder, "-o", tmp_path / "truth")
    assert "never arrived: 1" in done.stdout + done.stderr
    with h5py.File(next((tmp_path / "truth").rglob("*.h5"))) as file:
        assert file["repeats"].shape == (3, 2, 96, 128)


def test_recordings_are_denoised_and_replayed(passthrough, run, tmp_path, capsys):
    frames = [numbered(n) for n in range(3)]
    with Rig(record=tmp_path / "in") as rig:
        for frame in frames:
            rig.send(frame)
    assert "Recorded 3 frames since the recorder was last started; 0 missing" in capsys.readouterr().out
    run("edge-denoise", tmp_path / "in/0001", tmp_path / "clean.npy", "--engine", passthrough)
    np.testing.assert_array_equal(np.load(tmp_path / "clean.npy"), frames)
    with serving(passthrough, "--record", tmp_path / "in") as server:
        run("probe-send", tmp_path / "in/0001", "--to", server.address, "--lossless")
    with h5py.File(tmp_path / "in/0002/0002-00001.h5") as file:
        np.testing.assert_array_equal(file["repeats"][0], frames)
        assert file.attrs["replayed"]


def test_each_size_has_an_acquisition_and_gaps_are_counted(tmp_path):
    shapes = [(32, 48), (32, 48), (300, 600), (32, 48), (16, 16)]
    with Rig(record=tmp_path) as rig:
        for number, shape in enumerate(shapes):
            rig.send(numbered(number, shape), sequence=2 * number)
        assert rig.recorder_reaches(frames=5, missing=4)["minutes_left"] > 0
    for folder, numbers in zip(sorted(tmp_path.iterdir()), ([0, 1, 3], [2], [4]), strict=True):
        with Recording(folder) as recording:
            np.testing.assert_array_equal([*recording.inputs()], [numbered(n, shapes[n]) for n in numbers])


def test_kill_9_at_any_moment(tmp_path):
    moments, limits = random.Random(0), resource.getrlimit(resource.RLIMIT_FSIZE)
    for attempt in range(1, 4):
        with Rig(record=tmp_path) as rig:
            recorder, numbers = child("edge.recorder"), itertools.count()
            recorder.rlimit(psutil.RLIMIT_FSIZE, (60_000, limits[1]))  # it is always making a new segment
            rig.recorder_reaches(state="recording")
            while not rig.tick()["frames"]:
                for number in itertools.islice(numbers, 5):
                    rig.send(numbered(number))
                psutil.wait_procs([recorder], 0.01)
            for number in itertools.islice(numbers, 300):
                rig.send(numbered(number))
            psutil.wait_procs([recorder], moments.uniform(0.01, 0.06))
            recorder.kill()
            last = rig.recorder_reaches(state="dead")
            rig.send(numbered(0), sequence=0)
            assert "RECORDER DEAD" in rig.status() and f"{last['missing'] + 1} MISSING" in rig.status()
        sequences = intact_sequences(tmp_path / f"{attempt:04}")
        assert sequences == list(range(len(sequences)))
        assert len(sequences) >= max(last["frames"], number + 1 - last["missing"])


def test_a_killed_server_leaves_its_frames_and_nothing_else(passthrough, tmp_path):
    with serving(passthrough, "--record", tmp_path, "--view", 0) as server, Client(server.address) as client:
        assert (
            ask(server.wait_for(r"viewer +(\S+)")[1], "/recorder/start", "POST", {"subject": "A"})[0] == 202
        )
        eventually(lambda: client.describe()["counters"]["recorder"]["state"] == "recording")
        children = [child(module, server.process.pid) for module in ("edge.recorder", "edge.viewer")]
        for process in children:
            shared = [p for p in Path(f"/proc/{process.pid}/fd").iterdir() if is_memory(p)]
            assert shared and all(p.stat().st_mode & 0o077 == 0 and p.stat().st_nlink == 0 for p in shared)
        list(client.stream(map(numbered, range(50))))
        client.describe()  # answered only after the last frame has been offered
        server.process.kill()
        eventually(lambda: all(map(has_ended, children)))
    assert intact_sequences(tmp_path) == list(range(50))
    assert [path.name for path in tmp_path.glob("*/*")] == ["0001-00001.h5"]


def is_memory(descriptor):
    return os.path.realpath(descriptor).startswith("/memfd:")


def test_a_stalled_disk_costs_frames_but_no_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr(slots, "CAPACITY", 20 * 4096)
    monkeypatch.setattr("edge.taps.recorder.STALLED_S", 0.3)
    with Rig(record=tmp_path) as rig:
        rig.recorder_reaches(state="recording")
        recorder = child("edge.recorder")
        recorder.send_signal(signal.SIGSTOP)
        try:
            for number in range(50):
                rig.send(numbered(number))
            rig.recorder_reaches(state="stalled", missing=30)
        finally:
            recorder.resume()
        rig.recorder_reaches(state="recording", frames=20)
        rig.send(numbered(50))
    assert intact_sequences(tmp_path) == [*range(20), 50]


def test_a_recorder_that_is_paused_past_the_servers_end_loses_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("edge.taps.recorder.PATIENCE_S", 0.1)
    with Rig(record=tmp_path) as rig:
        rig.recorder_reaches(state="recording")
        recorder = child("edge.recorder")
        recorder.suspend()
        for number in range(700):
            rig.send(numbered(number))
    recorder.resume()
    assert "700 frames still to write" in capsys.readouterr().err
    eventually(lambda: has_ended(recorder))
    assert intact_sequences(tmp_path) == list(range(700))


def test_alternating_sizes_are_all_kept(tmp_path):
    shapes = (32, 48), (16, 20)
    with Rig(record=tmp_path) as rig:
        for number in range(700):
            rig.send(numbered(number, shapes[number % 2]))
    for odd, folder in enumerate(("0001", "0002")):
        assert intact_sequences(tmp_path / folder, shapes[odd]) == list(range(odd, 700, 2))


def test_a_missing_folder_is_named_until_it_is_back(tmp_path):
    folder = tmp_path / "disk"
    with Rig(record=folder) as rig:
        rig.send(numbered(0))
        rig.recorder_reaches(frames=1)
        shutil.rmtree(folder)
        rig.recorder_reaches(state="failed", error=f"The folder {folder} is missing", frames=0, missing=1)
        folder.mkdir()
        rig.recorder_reaches(state="recording", error="")
        rig.send(numbered(1))
    assert intact_sequences(folder / "0002") == [1]


def test_full_disk(passthrough, tmp_path):
    disk, shape = tmp_path / "disk", (128, 256)
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=3m none "$0" && head -c 1m /dev/zero >"$0/other" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a small tmpfs here")
    with serving(passthrough, "--record", disk, prefix=prefix) as server, Client(server.address) as client:
        inside, frames = (
            Path(f"/proc/{server.process.pid}/root{disk}"),
            map(numbered, itertools.count(), itertools.repeat(shape)),
        )

        def recorder():
            return client.describe()["counters"]["recorder"]

        assert len(list(client.stream(itertools.islice(frames, 60)))) == 60
        full = eventually(lambda: (now := recorder())["frames"] + now["missing"] == 60 and now)
        assert (full["state"], full["error"]) == ("failed", "No space left on device")
        assert full["frames"] >= 25  # of the 32 that would fit with no headers
        shutil.copytree(inside / "0001", tmp_path / "copy")
        assert intact_sequences(tmp_path / "copy", shape) == list(range(full["frames"]))

        (inside / "other").unlink()
        eventually(lambda: client.denoise(next(frames)).any() and recorder()["frames"] > full["frames"])


def test_a_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Cannot record in"):
        Rig(view=0, record=tmp_path / "file/below")
    assert not [p for p in psutil.Process().children() if "edge.viewer" in p.cmdline()]
