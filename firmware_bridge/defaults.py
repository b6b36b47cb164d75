"""Where clients look for the server, and how long they wait. Light enough for --help to import."""

DEFAULT_ADDRESS = "tcp://127.0.0.1:5555"
DEFAULT_TIMEOUT_S = 10.0
