#!/bin/sh
# Gives buildah a stand-in for the Dockerfile's base image, on a machine that cannot pull images.
# It is Debian 12 with Debian's own Python 3.11. Needs root and debootstrap.
set -eu
base=$(sed -n 's/^FROM \(python:[^ ]*\).*/\1/p' "$(dirname "$0")/Dockerfile")
container=$(buildah from scratch)
trap 'buildah rm "$container" >/dev/null' EXIT
root=$(buildah mount "$container")
debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$root"
ln -s /usr/bin/python3 "$root/usr/local/bin/python"
buildah config --env PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
if [ -n "${PIP_CERT:-}" ]; then # A package mirror may have a certificate authority of its own.
    cp "$PIP_CERT" "$root/etc/ssl/pip.crt"
    buildah config --env PIP_CERT=/etc/ssl/pip.crt --env SSL_CERT_FILE=/etc/ssl/pip.crt "$container"
fi
buildah commit --quiet "$container" "$base"
