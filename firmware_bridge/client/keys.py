"""CURVE keys: one folder for the server, with its allow-list, and one for each client."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate

from firmware_bridge.errors import UserError

SERVER, ALLOWED = "server", "allowed"
SERVER_PUBLIC, SERVER_SECRET, CLIENT_SECRET = "server.key", "server.key_secret", "client.key_secret"


def make_keys(folder: Path, clients: Iterable[str]) -> None:
    """Adds clients to a folder of keys, and makes the server's if it has none. No key is ever replaced."""
    names, server = list(dict.fromkeys(clients)), folder / SERVER
    for name in names:
        if name.lower() == SERVER or not re.fullmatch(r"\w[\w-]{0,63}", name):
            raise UserError(
                f"{name!r} cannot name a client. Use letters, digits, - and _, but not '{SERVER}'."
            )
        if (folder / name).exists() or (server / ALLOWED / f"{name}.key").exists():
            raise UserError(f"{folder} already has a client called {name}. Name a new one, or use its keys.")
    umask = os.umask(0o077)
    try:
        (server / ALLOWED).mkdir(parents=True, exist_ok=True)
        if not (server / SERVER_SECRET).exists():
            create_certificates(server, SERVER)
        for name in names:
            (folder / name).mkdir()
            shutil.copy(server / SERVER_PUBLIC, folder / name)
            public, _ = create_certificates(folder / name, "client")
            shutil.move(public, server / ALLOWED / f"{name}.key")
    finally:
        os.umask(umask)


def secure_server(socket: zmq.Socket, folder: Path) -> None:
    socket.curve_publickey, socket.curve_secretkey = _read_pair(folder / SERVER_SECRET)
    socket.curve_server = True
    if not allowed_clients(folder):
        raise UserError(
            f"{folder / ALLOWED} holds no client's key, so nobody could connect. probe-keys adds one."
        )


def secure_client(socket: zmq.Socket, folder: Path) -> None:
    socket.curve_publickey, socket.curve_secretkey = _read_pair(folder / CLIENT_SECRET)
    socket.curve_serverkey = _read_pair(folder / SERVER_PUBLIC)[0]


def allowed_clients(folder: Path) -> set[bytes]:
    keys = set()
    for path in (folder / ALLOWED).glob("*.key"):
        with suppress(UserError):  # a damaged file admits nobody, and shuts nobody else out
            keys.add(_read_pair(path)[0])
    return keys


def _read_pair(path: Path) -> tuple[bytes, bytes]:
    """The public key and, from a .key_secret file, the secret one."""
    try:
        public, secret = load_certificate(path)
        if path.suffix == ".key":
            secret = public
        if secret is None or len(public) != 40 or len(secret) != 40:
            raise ValueError("a key has 40 characters")
        zmq.curve_public(public), zmq.curve_public(secret)  # refuses characters that no key has
    except (OSError, ValueError, IndexError, zmq.ZMQError) as error:
        raise UserError(
            f"{path} is missing, unreadable or damaged. `probe-keys DIR` makes keys: "
            f"give edge-run the folder DIR/{SERVER}, and a client its own, such as DIR/probe."
        ) from error
    return public, secret
