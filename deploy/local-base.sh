#!/usr/bin/env bash
# Makes a Debian base image with Python in buildah's store, for a machine that reaches no image registry.
# Run it as root: deploy/local-base.sh NAME [DEBIAN_MIRROR]
set -euo pipefail
name=${1:?give the image a name}
authorities=/etc/ssl/certs/ca-certificates.crt

container=$(buildah from scratch)
trap 'buildah rm "$container" >/dev/null' EXIT
root=$(buildah mount "$container")
debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$root" "${@:2}" >/dev/null
rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
# Trust what this machine trusts: its package mirror may have a private authority.
cp "$authorities" "$root$authorities"
buildah config --env PIP_CERT="$authorities" --env PATH=/usr/local/bin:/usr/sbin:/usr/bin "$container"
buildah commit --quiet --format docker "$container" "$name"
