#!/bin/sh
# Resolves all that the cart installs to wheels for JetPack 6: aarch64, glibc 2.35, Python 3.10, numpy 1.x.
# uv, unlike pip, evaluates environment markers for the target. Nothing is installed; the pins are printed.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
# pycuda has no wheel and is compiled on the cart; what it needs is checked in its place.
echo 'pycuda; sys_platform == "none"' >"$scratch/overrides.txt"
printf '%s\n' 'numpy>=1.24,<2' 'cuda-bindings<13' pytools platformdirs mako >"$scratch/cart.txt"
uv pip compile pyproject.toml "$scratch/cart.txt" --extra gpu --extra fused --overrides "$scratch/overrides.txt" \
    --python-version 3.10 --python-platform aarch64-manylinux_2_35 --only-binary :all: \
    --no-python-downloads --no-header --no-annotate
