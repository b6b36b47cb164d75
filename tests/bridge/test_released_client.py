"""Acquisition PCs are upgraded last, so release 0.1.0's client must work with today's server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from firmware_bridge import Client
from tests.bridge.peers import dealer, picture
from tests.bridge.servers import serving

ROOT = Path(__file__).parents[2]
RELEASE = "99b11bb"
RAMP = np.arange(16 * 20).reshape(16, 20)


def exchange(server, name):
    """Sends a message that the released client wrote. Only `server_us` may differ in the reply's header."""
    request = (ROOT / "tests/released/wire" / f"{name}.bin").read_bytes()
    with dealer(server.address) as peer:
        peer.send(request)
        reply = peer.recv()
    assert reply[:52] + reply[56:64] == request[:52] + request[56:64]
    return reply[64:]


def test_released_messages_get_the_replies_that_they_did(server):
    assert exchange(server, "uint8-rows") == (255 - RAMP // 2).astype("u1").tobytes()
    assert exchange(server, "uint16-columns-live") == (65535 - RAMP * 200).astype("<u2").tobytes("F")
    about = json.loads(exchange(server, "describe"))
    assert about.keys() >= {"model", "engine", "device", "frame_shapes", "counters"}
    assert about["counters"].keys() >= {"received", "denoised", "dropped", "refused", "busy", "undelivered"}


@pytest.fixture
def run_released(run, tmp_path):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "firmware_bridge"], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    return lambda script: run(sys.executable, "-c", script, cwd=tmp_path, env=environment)


def test_the_released_client_with_its_keys(run_released, negative, tmp_path):
    run_released("import pathlib, firmware_bridge.keys as keys; keys.make_keys(pathlib.Path(), ['probe'])")
    with serving(negative, "--keys", tmp_path / "server") as server:
        done = run_released(f"""
import numpy as np
from firmware_bridge import Client, client
print(client.__file__)
frames = np.random.default_rng(0).integers(0, 65536, (20, 32, 48), np.uint16)
with Client({server.address!r}, 60, "probe") as old:
    print(np.array_equal([reply.clean for reply in old.stream(frames)], ~frames))
    print(np.array_equal([*old.stream(frames, live=True)][-1].clean, ~frames[-1]))
    try:
        old.denoise(np.full((16, 16), np.nan))
    except ValueError as error:
        print("NaN" in str(error))
    print(old.describe()["counters"]["received"])
""")
        assert done.stdout.splitlines() == [f"{tmp_path}/firmware_bridge/client.py", *["True"] * 3, "41"]
        with Client(server.address, 60, tmp_path / "probe") as today:
            assert np.array_equal(today.denoise(picture()), ~picture())
