#!/bin/sh
# Installs PostgreSQL into .cache/real. The tests start and stop their own servers.
set -eu
. "$(dirname "$0")/common.sh"

from_conda postgres postgres 'postgresql>=14'
