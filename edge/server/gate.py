"""The listening socket, and who may connect to it."""

import socket
import threading
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import zmq
from zmq.utils import z85
from zmq.utils.monitor import parse_monitor_message

from firmware_bridge import wire
from firmware_bridge.client.address import host_and_port
from firmware_bridge.client.keys import allowed_clients, secure_server
from firmware_bridge.errors import UserError

MAX_CLIENTS = 16
# ZeroMQ's own heartbeats can abort a process whose queue is full, so the kernel looks for dead links.
OPTIONS = {
    zmq.LINGER: 100,
    zmq.ROUTER_MANDATORY: 1,
    zmq.MAXMSGSIZE: wire.MAX_MESSAGE_BYTES,
    zmq.RCVHWM: 8,
    zmq.SNDHWM: 2 * wire.MAX_IN_FLIGHT,
    zmq.HANDSHAKE_IVL: 5000,
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 5,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_MAXRT: 10_000,
}


class Gate:
    """Admits up to `MAX_CLIENTS` at a time and, with keys, only those on the allow-list."""

    def __init__(self, address: str, keys: Path | None = None, insecure: bool = False) -> None:
        local = _local_endpoint(address, guarded=bool(keys) or insecure)
        self.connections: set[int] = set()  # their file descriptors
        self.rejected = 0
        self.last_rejection = ""
        self._keys = keys
        self._context = zmq.Context()
        self.socket = self._context.socket(zmq.ROUTER)
        for option, value in OPTIONS.items():
            self.socket.set(option, value)
        self.socket.zap_domain = b"edge-run"
        requests = self._context.socket(zmq.REP)
        requests.bind("inproc://zeromq.zap.01")  # before the bind below, or any key would be admitted
        events = self.socket.get_monitor_socket(
            zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
        )
        threading.Thread(target=self._watch, args=(requests, events), daemon=True).start()
        try:
            if keys:
                secure_server(self.socket, keys)
            self.socket.bind(local)
        except (UserError, zmq.ZMQError) as error:
            self.close()
            cure = "" if isinstance(error, UserError) else " Choose another with --bind, or free this one."
            raise UserError(
                f"Cannot serve at {address}: {str(error).split(' (addr=')[0].rstrip('.')}.{cure}"
            ) from None
        self.address = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def close(self) -> None:
        self.socket.disable_monitor()
        self.socket.close()
        self._context.term()

    def _watch(self, requests: zmq.Socket, events: zmq.Socket) -> None:
        with requests, events, suppress(zmq.ContextTerminated):
            requests.linger = events.linger = 0
            while True:
                if events in zmq.select([requests, events], [], [])[0]:
                    self._note(**parse_monitor_message(events.recv_multipart()))
                else:
                    version, request, _, host, _, _, *key = requests.recv_multipart()
                    admitted = self._admits(host.decode(), key)
                    requests.send_multipart([version, request, b"200" if admitted else b"400", b"", b"", b""])

    def _note(self, event: int, value: int, endpoint: bytes) -> None:
        if event == zmq.EVENT_ACCEPTED:
            self.connections.add(value)
        elif event == zmq.EVENT_DISCONNECTED:
            self.connections.discard(value)
        else:
            self._reject(
                "a client: it has " + ("no keys, or another server's" if self._keys else "keys, or no ZeroMQ")
            )

    def _admits(self, host: str, key: list[bytes]) -> bool:
        if self._keys and z85.encode(key[0]) not in allowed_clients(self._keys):
            return self._reject(f"{host}: its key is not on the allow-list")
        return len(self.connections) <= MAX_CLIENTS or self._reject(
            f"{host}: {MAX_CLIENTS} clients are connected"
        )

    def _reject(self, whom_and_why: str) -> bool:
        self.rejected += 1
        self.last_rejection = f"Turned away {whom_and_why}."
        return False


def _local_endpoint(address: str, guarded: bool) -> str:
    if address.startswith("ipc://"):
        return address
    name, port = host_and_port(address)
    try:
        host = socket.gethostbyname(name.replace("*", "0.0.0.0"))
    except (OSError, UnicodeError):
        raise UserError(
            f"There is no host called {name}. Give --bind one of this machine's IP addresses."
        ) from None
    if not guarded and not ip_address(host).is_loopback:
        raise UserError(
            f"At {address} patients' images would cross the network unencrypted, open to anyone. "
            "Make keys with `probe-keys DIR` and add --keys DIR/server, or --insecure for a private cable."
        )
    return f"tcp://{host}:{port}"
