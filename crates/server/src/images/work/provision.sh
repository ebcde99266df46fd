#!/bin/sh
# Installs the programs that E2B's clients and their ready checks call, if the image lacks any.
has() { command -v "$1" >/dev/null; }
has bash && has sudo && has curl && has ss && has pgrep && exit

set -e
if has apt-get; then
    apt-get -qq -o Acquire::Retries=0 update
    # Not ca-certificates: the gateway's is already trusted, and on gVisor they would take a minute.
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends bash curl iproute2 procps sudo
elif has apk; then
    apk add --quiet bash curl iproute2 procps sudo
elif has dnf || has microdnf || has yum; then
    # A minimal build of curl may be there, and would conflict.
    has curl || set -- curl
    "$(command -v dnf || command -v microdnf || command -v yum)" install -y bash iproute procps-ng sudo "$@"
elif has zypper; then
    zypper --non-interactive install bash curl iproute2 procps sudo
elif has pacman; then
    pacman -Sy --noconfirm --needed bash curl iproute2 procps-ng sudo
else
    echo "the image lacks bash, sudo, curl, ss or pgrep, and has no package manager that roost knows" >&2
    exit 1
fi
