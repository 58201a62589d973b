#!/bin/sh
# Installs Synapse, the Matrix homeserver, into an environment of its own in .cache/real. About 240 MB.
# The argument is the absolute path of the Python to use.
set -eu
. "$(dirname "$0")/common.sh"

version=1.163.2
[ -f "synapse/installed-$version" ] && exit
"${1:-$here/../../.venv/bin/python}" -m venv --clear synapse
synapse/bin/python -m pip install --quiet "matrix-synapse==$version"
touch "synapse/installed-$version"
