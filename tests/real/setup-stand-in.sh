#!/bin/sh
# Gives buildah a base image named zeroclaw-stand-in, for a machine that reaches no registry: Debian 12 with its own
# Python 3.11, which trusts the certificates that this machine does. Needs root.
set -eu
. "$(dirname "$0")/common.sh"

[ "$(id -u)" = 0 ] || fail "debootstrap needs root. Become root"
from_apt buildah buildah
buildah inspect --type image zeroclaw-stand-in >/dev/null 2>&1 && exit
from_apt debootstrap debootstrap

folder=$(mktemp -d)
trap 'rm -rf --one-file-system "$folder"' EXIT
debootstrap --variant=minbase --include=ca-certificates,netbase,python3-pip,python-is-python3 bookworm "$folder/root" >stand-in.log
cp /etc/ssl/certs/ca-certificates.crt "$folder/root/etc/ssl/certs/"

container=$(buildah from scratch)
buildah add --quiet "$container" "$folder/root" /
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
buildah commit --quiet --rm "$container" zeroclaw-stand-in
