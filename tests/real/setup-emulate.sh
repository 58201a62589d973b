#!/bin/sh
# Installs emulate, a third party's copy of Slack's Web API, and the Node that runs it, into .cache/real.
set -eu
. "$(dirname "$0")/common.sh"

version=0.12.2 # "latest" is an unrelated package
[ -f "emulate/installed-$version" ] && exit
rm -rf emulate
from_conda emulate/node node nodejs=24
PATH=$PWD/emulate/node/bin:$PATH
npm install --silent --ignore-scripts --prefix "$PWD/emulate" "emulate@$version"
touch "emulate/installed-$version"
