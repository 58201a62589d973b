#!/bin/sh
# Installs PostgreSQL into .cache/real, unless it is there. The tests start and stop their own servers.
set -eu

prefix=$(cd "$(dirname "$0")/../.." && pwd)/.cache/real/postgres
[ -x "$prefix/bin/postgres" ] && exit
if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install PostgreSQL. Install it (see mamba.readthedocs.io) and run this again." >&2
    exit 1
fi
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge 'postgresql>=14'
