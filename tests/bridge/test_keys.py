import shutil

import numpy as np
import pytest

from firmware_bridge import Client
from firmware_bridge.client.keys import make_keys
from firmware_bridge.errors import UserError
from tests.bridge.peers import picture
from tests.bridge.servers import serving


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_keys_are_private_and_never_replaced(run, tmp_path):
    folder = tmp_path / "keys"
    assert f"--keys {folder}/server" in run("probe-keys", folder).stdout
    first = contents(folder)
    assert "already has" in run("probe-keys", folder, code=2).stderr
    assert "cannot name" in run("probe-keys", folder, "../up", code=2).stderr
    run("probe-keys", folder, "laptop")
    assert first.items() < contents(folder).items()
    assert not any(path.stat().st_mode & 0o077 for path in [folder, *folder.rglob("*")])


def test_only_the_allow_list_gets_in(negative, tmp_path):
    make_keys(tmp_path, ["probe", "retired"])
    make_keys(tmp_path / "other", ["probe"])
    with serving(negative, "--keys", tmp_path / "server") as server:
        (tmp_path / "server/allowed/retired.key").unlink()
        for keys in tmp_path / "retired", tmp_path / "other/probe", None:
            with Client(server.address, 0.4, keys) as client, pytest.raises(TimeoutError, match="keys"):
                client.denoise(picture())
        make_keys(tmp_path, ["newcomer"])
        for name in "probe", "newcomer":
            with Client(server.address, 60, tmp_path / name) as client:
                assert np.array_equal(client.denoise(picture()), ~picture())
        counters = server.counters(keys=tmp_path / "probe")
        assert counters["received"] == 2 and counters["rejected"] > 0
        server.wait_for("Turned away")


def test_unusable_keys_are_refused(run, negative, no_server, tmp_path):
    make_keys(tmp_path, ["probe"])
    with pytest.raises(UserError, match=r"client\.key_secret"):
        Client(no_server, keys=tmp_path / "server")
    (tmp_path / "probe/server.key").write_text('public-key = "short"')
    with pytest.raises(UserError, match="damaged"):
        Client(no_server, keys=tmp_path / "probe")
    shutil.rmtree(tmp_path / "server/allowed")
    words = "edge-run", "--engine", negative, "--bind", "127.0.0.1:*", "--seconds", 1
    assert "no client's key" in run(*words, "--keys", tmp_path / "server", code=2).stderr
