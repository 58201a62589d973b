#!/bin/sh
# Installs bubblewrap into .cache/real, unless the system has one that is new enough.
set -eu
. "$(dirname "$0")/common.sh"

[ "$(uname)" = Linux ] || exit 0
case $(bwrap --help 2>/dev/null) in *--disable-userns*--bind-fd*) exit ;; esac
from_conda bubblewrap bwrap 'bubblewrap>=0.10'
