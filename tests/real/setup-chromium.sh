#!/bin/sh
# Makes sure that there is a Chromium on the PATH.
set -eu
. "$(dirname "$0")/common.sh"

for name in chromium-browser google-chrome; do
    command -v "$name" >/dev/null && exit
done
from_apt chromium chromium fonts-dejavu-core fonts-noto-color-emoji
