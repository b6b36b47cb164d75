import json
import os
import re
import signal
import socket
from contextlib import suppress
from itertools import islice, repeat

import numpy as np
import onnx
import pytest

from edge.bench import find_limit
from edge.graph.metadata import KEY, ModelInfo
from edge.server.status import COUNTERS
from edge.timing import Timing, usual_shape
from firmware_bridge import Client
from firmware_bridge.frames import from_unit
from firmware_bridge.output import check_replaceable
from firmware_bridge.readers import open_source
from firmware_bridge.simulator import SimulatedSkin
from firmware_bridge.wire import Flag, Place
from tests.bridge.peers import WHITE, dealer, message, picture
from tests.bridge.servers import eventually, rigged, serving


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_what_it_prints_and_how_it_ends(negative, tmp_path, ending):
    file = tmp_path / "counters.json"
    with serving(negative, "--counters", file) as server, Client(server.address, 60) as client:
        facts = r"model +(\S+)\nengine .+\ndevice .+\nspeed +[\d.]+ ms a 300x600 frame: .* with 333"
        assert re.search(facts, server.output())[1] == client.describe()["model"]["id"]
        client.denoise(picture())
        server.process.send_signal(ending)
        assert server.process.wait(60) == 0
        assert server.output().endswith("stopped | 1 denoised, 0 dropped\n")
    assert json.loads(file.read_text())["denoised"] == 1


def test_a_slow_engine_says_so(slow_server):
    assert re.search("does NOT keep up with 333.*\nadvice .*--engine shipped-fast", slow_server.output())
    with Client(slow_server.address, 60) as client:
        replies = client.stream(repeat(picture()), live=True, fps=200)
        said = "dropping live frames. For the probe's full rate, start edge-run with --engine shipped-fast"
        eventually(lambda: [*islice(replies, 50)] and said in slow_server.output())


def test_counters_replace_only_counters(run, negative, tmp_path, write_scan):
    scan = write_scan(tmp_path / "scan.h5", [[picture()]])
    before = scan.read_bytes()
    options = "--engine", negative, "--bind", "127.0.0.1:*", "--counters", scan, "--seconds", 0.01
    assert "--replace" in run("edge-run", *options, code=2).stderr and scan.read_bytes() == before
    run("edge-run", *options, "--replace")
    check_replaceable(scan, COUNTERS)


def test_a_busy_port(run, server, negative):
    assert "--bind" in run("edge-run", "--engine", negative, "--bind", server.address, code=2).stderr


def test_the_watchdog_is_fed_by_the_frame_loop_alone(negative):
    name = f"edge-run-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        environment = os.environ | {"NOTIFY_SOCKET": f"@{name}"}
        with (
            serving(negative, prefix=rigged("hang"), env=environment) as server,
            dealer(server.address) as peer,
        ):
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            peer.send(message(WHITE))
            server.wait_for("hanging")
            systemd.settimeout(0)
            with suppress(BlockingIOError):
                while systemd.recv(99):
                    pass
            systemd.settimeout(0.5)
            with pytest.raises(TimeoutError):
                systemd.recv(99)
            eventually(lambda: server.process.terminate() or server.process.poll() is not None)


def test_the_demo_measures_its_model(run, make_model):
    blur = make_model("""
        axis = Constant<value = int64[1] {1}>()
        image = Unsqueeze(frames, axis)
        smooth = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(image)
        clean = Squeeze(smooth, axis)""")
    said = run("edge-run", "--demo", "--seconds", 0.2, "--engine", blur).stdout
    raw, clean, gain = map(
        float, re.search(r"([\d.]+) dB raw, ([\d.]+) dB denoised, gain (\S+) dB", said).groups()
    )
    assert 15 < raw < 25 and 2 < gain < 10 and gain == pytest.approx(clean - raw, abs=0.02)
    assert "round trip p50" in said and "edge-run --demo --view" in said.splitlines()[-1]


def test_a_profile_is_applied_once_and_undone(negative, tmp_path):
    (tmp_path / "scanner.toml").write_text('values = "db"\nwindow_db = [20, 80]')
    unit = picture(dtype=np.float32)
    with serving(negative, "--profile", tmp_path / "scanner.toml", "--record", tmp_path / "kept") as server:
        with Client(server.address, 60) as client:
            np.testing.assert_allclose(client.denoise(20 + 60 * unit), 80 - 60 * unit, atol=0.01)
            whole_db = np.asfortranarray(20 + 60 * unit).astype(np.int8)
            assert np.array_equal(client.denoise(whole_db), 100 - whole_db)
        with Client(server.address, 60, flags=Flag.PROFILED) as client:
            np.testing.assert_allclose(client.denoise(unit), 1 - unit)
        with Client(server.address, 60) as client:
            for wrong in (unit + 100, picture() // 2):  # the second is a finished picture, a third saturated
                with pytest.raises(ValueError, match="saturated by the server's profile"):
                    client.denoise(wrong)
            client.denoise(0 * unit)
        server.wait_for("33% clipped by the profile")
    infos = [info_of(folder) for folder in sorted((tmp_path / "kept").iterdir())]
    assert [info.window_db for info in infos] == [(20, 80), None, (20, 80)]


def info_of(path):
    with open_source(path) as source:
        return source.info


def test_a_profile_that_contradicts_the_model(run, negative, tmp_path):
    model = onnx.load(negative)
    onnx.helper.set_model_props(model, {KEY: ModelInfo("windowed", window_db=[0, 50]).to_json()})
    onnx.save(model, tmp_path / "model.onnx")
    (tmp_path / "scanner.toml").write_text('values = "db"\nwindow_db = [20, 80]')
    options = "--engine", tmp_path / "model.onnx", "--profile", tmp_path / "scanner.toml", "--seconds", 1
    assert "0 to 50 dB" in run("edge-run", "--bind", "127.0.0.1:*", *options, code=2).stderr


def test_one_sender_is_recorded_and_test_frames_never(negative, tmp_path):
    with serving(negative, "--record", tmp_path, "--subject", "Zoë", "--site", "arm") as server:
        address = server.address
        with Client(address, 60) as second, Client(address, 60, flags=Flag.TEST) as audit:
            second.describe()
            with Client(server.address, 60) as first:
                for seed, client in enumerate([audit, first, second, audit, first]):
                    client.denoise(picture(seed))
            eventually(lambda: audit.describe()["counters"]["clients"] == 2)
            second.denoise(picture(5))
            counters = audit.describe()["counters"]
            assert counters["unfollowed"] == 1 and "Zo" not in json.dumps(counters)
    for folder, seeds in zip(sorted(tmp_path.iterdir()), ([1, 4], [5]), strict=True):
        with open_source(folder) as source:
            assert np.array_equal([*source.inputs()], [*map(picture, seeds)])
            assert (source.info.subject, source.info.site) == ("Zoë", "arm")


def test_the_engines_time_is_not_the_probes_silence(negative, tmp_path):
    with serving(negative, "--record", tmp_path, prefix=rigged("stall")) as server:
        with Client(server.address, 60) as probe, dealer(server.address) as other:
            replies = probe.stream((picture(seed) for seed in range(200)), fps=200)
            next(replies)
            other.send(message(WHITE, stream=5))
            assert len([*replies]) == 199 and other.recv()
        assert server.counters()["unfollowed"] == 1
    with open_source(tmp_path) as source:
        assert source.frame_count == 200


def test_grain_and_compounding(passthrough, tmp_path):
    skin = SimulatedSkin((64, 96))
    looks = from_unit(skin.scan(0, repeats=3).repeats, np.uint8)
    with (
        serving(passthrough, "--compound", 3, "--grain", 0.5, "--record", tmp_path) as server,
        Client(server.address, 60) as probe,
        Client(server.address, 60) as other,
        Client(server.address, 60, flags=Flag.TEST) as audit,
    ):

        def compounds(client, look, volume=0):
            return not np.array_equal(client.denoise(looks[look], Place(volume)), looks[look])

        assert [probe.describe()[name] for name in ("grain", "compound")] == [0.5, 3]
        assert not any([compounds(probe, 0), compounds(other, 1), compounds(audit, 1), compounds(audit, 2)])
        assert compounds(probe, 1) and compounds(other, 2)
        assert not compounds(probe, 2, volume=1)
    info = info_of(tmp_path / "0001")
    assert (info.grain, info.compound) == (0.5, 3)


def test_no_memory_refuses_the_frame_and_no_more(negative):
    with serving(negative, prefix=rigged("memory")) as server, Client(server.address, 60) as client:
        with pytest.raises(ValueError, match="no memory"):
            client.denoise(WHITE)
        assert np.array_equal(client.denoise(picture()), ~picture())


def test_the_bench_names_the_fastest(run, negative, make_model, tmp_path):
    heavy = make_model("""
        size = Constant<value = int64[1] {2000000}>()
        peak = ReduceMax<keepdims = 0>(frames)
        many = Expand(peak, size)
        waves = Sin(many)
        top = ReduceMax<keepdims = 0>(waves)
        clean = Mul(frames, top)""")
    options = "--seconds", 0.2, "--json", tmp_path / "bench.json"
    said = run("edge-bench", "--engine", heavy, "--engine", negative, *options).stdout
    report = json.loads((tmp_path / "bench.json").read_text())
    assert f"Fastest: {negative}" in said and report["fastest"] == str(negative)
    assert all(0 < row["p50_ms"] <= row["p99_ms"] <= row["max_ms"] for row in report["engines"])


def test_the_bench_blames_a_slow_engine(run, slow_server):
    said = run("edge-bench", "--to", slow_server.address, "--frame", "32x32", "--seconds", 0.5, code=1).stdout
    assert "FAIL at 333" in said and "The engine is the limit" in said


@pytest.mark.parametrize(
    "engine_ms, carried_fps, p99_ms, drops, limit",
    [
        (1, 900, 9, 0, None),
        (1, 900, 9, 1, "delay"),
        (1, 900, 40, 0, "delay"),
        (1, 300, 9, 0, "link"),
        (5, 190, 9, 50, "engine"),
        (5, 30, 900, 50, "link"),
        (2.9, 320, 25, 0, "engine"),
    ],
)
def test_the_verdict(engine_ms, carried_fps, p99_ms, drops, limit):
    assert find_limit(333, engine_ms, carried_fps, p99_ms, drops) == limit


def test_percentiles():
    assert Timing.of(range(200, 0, -1)) == Timing(200, 100, 198, 200)
    assert Timing.of([3]) == Timing(1, 3, 3, 3)


def test_timing_uses_a_size_that_the_engines_have():
    assert usual_shape(None) == usual_shape([(64, 64), (300, 600)]) == (300, 600)
    assert (
        usual_shape([[352, 424]], None) == usual_shape([(300, 600), (352, 424)], [(352, 424)]) == (352, 424)
    )
