import itertools
import socket
import struct
import threading
from contextlib import contextmanager, suppress

import h5py
import numpy as np
import pytest

from firmware_bridge.commands.send import main
from firmware_bridge.probe.feed import replay
from firmware_bridge.readers import open_source
from tests.bridge.peers import picture
from tests.bridge.servers import background, eventually, serving
from tests.files.calling import call

REPEATS = picture(0, (3, 5, 32, 48), np.uint16)


@pytest.fixture
def send(server):
    return lambda *words, **options: call(main, *words, "--to", server.address, **options)


@pytest.fixture
def scan(write_scan, tmp_path):
    return write_scan(tmp_path / "scan.h5", REPEATS, subject="s1")


def saved(path):
    with h5py.File(path) as file:
        return file["repeats"][0], file["denoised"][:], dict(file.attrs)


@pytest.mark.parametrize("options, sent", [(["--lossless"], 5), (["--all-repeats"], 15)])
def test_one_clean_frame_for_each_frame(send, client, scan, tmp_path, options, sent):
    assert f"{sent} denoised, 0 dropped" in send(scan, *options, "--out", tmp_path / "clean.h5")
    raw, clean, attributes = saved(tmp_path / "clean.h5")
    assert np.array_equal(raw, REPEATS[0]) and np.array_equal(clean, ~REPEATS[0])
    assert (attributes["model_id"], attributes["subject"]) == (client.describe()["model"]["id"], "s1")
    assert (attributes["grain"], attributes["compound"]) == (pytest.approx(1 / 6), 1)
    assert not (tmp_path / "clean.h5").stat().st_mode & 0o077


def test_repeats_reach_the_recorder(negative, scan, tmp_path):
    with serving(negative, "--record", tmp_path / "recorded") as server:
        call(main, scan, "--all-repeats", "--to", server.address)
    with open_source(tmp_path / "recorded") as recording:
        assert np.array_equal([[recording.read(r, f) for f in range(5)] for r in range(3)], REPEATS)


def test_real_skin(send, oct_data, tmp_path):
    send(oct_data / "skin/test/backhand.h5", "--lossless", "--out", tmp_path / "clean.h5")
    raw, clean, _ = saved(tmp_path / "clean.h5")
    assert raw.shape == (2, 352, 424) and np.array_equal(clean, ~raw)


def test_nothing_is_lost_to_a_mistake(send, scan, tmp_path):
    assert "would be lost" in send(scan, "--out", scan, code=2)
    frames = picture(0, (40, 32, 32), np.float32)
    frames[30, 4, 5] = np.nan
    np.save(tmp_path / "bad.npy", frames)
    (tmp_path / "clean.h5").write_text("earlier")
    assert "NaN" in send(tmp_path / "bad.npy", "--out", tmp_path / "clean.h5", "--replace", code=2)
    assert (tmp_path / "clean.h5").read_text() == "earlier"


def test_only_an_earlier_result_is_replaced(send, scan, tmp_path):
    np.save(raw := tmp_path / "raw.npy", REPEATS[1])
    assert "give --replace" in send(scan, "--out", raw, code=2)
    assert np.array_equal(np.load(raw), REPEATS[1])
    for _ in range(2):
        send(scan, "--out", tmp_path / "clean.npy")
    with octproz(buffer(VOLUME, 8)) as address:
        send(address, "--out", tmp_path / "only-copy.h5")
    assert "give --replace" in send(scan, "--out", tmp_path / "only-copy.h5", code=2)


def test_a_loop_reads_each_frame_once_and_numbers_its_volumes(scan, monkeypatch):
    with open_source(scan) as source:
        read, reads = source.read, []
        monkeypatch.setattr(source, "read", lambda *place: reads.append(place) or read(*place))
        items = list(itertools.islice(replay(source, False, True, (20, 100)).items, 12))
    assert len(reads) == 5
    assert [place[:2] for _, place in items[4:6]] == [(0, 4), (1, 0)]
    frame, own = items[6][0], REPEATS[0, 1, :20]
    assert np.array_equal(frame, np.hstack([own, own[:, ::-1], own[:, :4]]))


def buffer(frames, bits, timestamp=b"", size=None):
    """As OCTproZ sends (frame, depth, A-line) pixels."""
    header = struct.pack(">IIHHB", 299792458, size or frames.nbytes, *frames.shape[1:], bits)
    return header + timestamp + frames.transpose(0, 2, 1).tobytes()


@contextmanager
def octproz(data, hang_up=True):
    def serve():
        with listener.accept()[0] as line, suppress(ConnectionError):
            line.sendall(data)
            if not hang_up:
                heard.append(line.recv(1))

    heard = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"octproz://127.0.0.1:{listener.getsockname()[1]}"
    assert not any(heard), "nothing may be sent to OCTproZ"


@pytest.mark.parametrize("bits, white, timestamp", [(8, 255, b""), (9, 1023, b""), (12, 4095, bytes(8))])
def test_octproz(send, tmp_path, bits, white, timestamp):
    frames = (
        np.random.default_rng(0).integers(white + 1, size=(2, 3, 32, 48)).astype("u1" if bits == 8 else "<u2")
    )
    with octproz(b"".join(buffer(volume, bits, timestamp) for volume in frames)) as address:
        send(address, *["--timestamps"] * bool(timestamp), "--out", tmp_path / "clean.h5")
    raw, clean, _ = saved(tmp_path / "clean.h5")
    np.testing.assert_allclose(raw / np.iinfo(raw.dtype).max, frames.reshape(6, 32, 48) / white, atol=1e-5)
    assert np.array_equal(clean, ~raw)


VOLUME = picture(0, (2, 32, 48))


@pytest.mark.parametrize(
    "data, options, cure",
    [
        (VOLUME.tobytes(), [], "turn the header on"),
        (buffer(VOLUME, 8, bytes(8)), [], "add --timestamps"),
        (buffer(VOLUME, 8) * 2, ["--timestamps"], "drop --timestamps"),
        (buffer(VOLUME, 24), [], "16 or less"),
        (buffer(VOLUME, 8, size=1000), [], "no whole number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_misread_octproz_stream_sends_nothing(send, server, data, options, cure):
    before = server.counters()["received"]
    with octproz(data) as address:
        assert cure in send(address, *options, code=2)
    assert server.counters()["received"] == before


def test_frames_that_cannot_be_sent_again_are_kept(send, server, tmp_path):
    with octproz(buffer(VOLUME, 8) + buffer(VOLUME, 8)[:500]) as address:
        assert "hung up" in send(address, "--out", tmp_path / "cut.h5", code=2)
    before = server.counters()["denoised"]
    with (
        octproz(buffer(VOLUME, 8), hang_up=False) as address,
        background("probe-send", address, "--to", server.address, "--out", tmp_path / "stopped.h5") as probe,
    ):
        eventually(lambda: server.counters()["denoised"] == before + 2)
        assert probe.stop() == 0
    assert all(np.array_equal(saved(tmp_path / name)[1], ~VOLUME) for name in ("cut.h5", "stopped.h5"))
