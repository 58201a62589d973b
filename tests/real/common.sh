# shellcheck shell=sh
# What the set-up scripts share. Each skips a step whose result is there, so it is safe to run again.

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$here/../../.cache/real"
cd -P "$here/../../.cache/real" || exit # Ollama refuses weights behind a link

fail() {
    echo "$1, and run this again." >&2
    exit 1
}

from_conda() { # folder, program, package
    [ -x "$1/bin/$2" ] && return
    command -v micromamba >/dev/null || fail "$2 comes from conda-forge. Install micromamba (see mamba.readthedocs.io)"
    micromamba create --quiet --yes --prefix "$PWD/$1" --override-channels --channel conda-forge "$3"
}

from_apt() { # program, packages
    program=$1
    shift
    command -v "$program" >/dev/null && return
    command -v apt-get >/dev/null || fail "Put $program on the PATH"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        echo "sudo $*" >&2
        sudo "$@" || fail "Put $program on the PATH"
    fi
}
