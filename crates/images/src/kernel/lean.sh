#!/bin/sh
# Compiles the lean kernel in the Debian tree $1. $options names what to turn on; all else is off.
set -eu
echo "${options:?}" | grep -v '^#' | xargs -n1 | sed '/=/!s/$/=y/; s/^/CONFIG_/' >"$1/wanted"
chroot "$1" sh -eu <<'END'
mkdir /build && cd /build
tar --strip-components=1 -xf /usr/src/linux-source-*.tar.xz
make KCONFIG_ALLCONFIG=/wanted allnoconfig
if [ "$(uname -m)" = aarch64 ]; then
    make -j"$(nproc)" Image && cp arch/arm64/boot/Image /vmlinux
else
    make -j"$(nproc)" vmlinux && strip -o /vmlinux vmlinux
fi
END
