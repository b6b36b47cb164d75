#!/bin/bash
# From a freshly flashed JetPack 6 to a running cart. See --help, and docs/jetson.md.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
python=${LUSWIN_ROOT:-}/usr/bin/python3 # the system's own, which alone sees JetPack's TensorRT
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "error: This needs Python 3.10 or later at $python. On a Jetson, flash JetPack 6." >&2
    exit 2
fi
exec "$python" -I -B -c '
import sys
sys.path.insert(0, sys.argv.pop(1))
from edge.commands.install import main
sys.exit(main())' "$project" "$@"
