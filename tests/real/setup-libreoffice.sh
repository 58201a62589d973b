#!/bin/sh
# Makes sure that LibreOffice's soffice is on the PATH.
set -eu
. "$(dirname "$0")/common.sh"

from_apt soffice libreoffice-writer-nogui libreoffice-calc-nogui libreoffice-impress-nogui fonts-dejavu-core
