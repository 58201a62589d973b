#!/bin/sh
# Installs the official MCP conformance suite into .cache/real, with the Node that it needs.
set -eu
. "$(dirname "$0")/common.sh"

[ -x conformance/bin/conformance ] && exit
from_conda conformance node nodejs=22
PATH=$PWD/conformance/bin:$PATH
npm install --silent --global --prefix "$PWD/conformance" @modelcontextprotocol/conformance@0.1.16
