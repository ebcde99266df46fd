#!/bin/sh
# Finishes a stock image, whose root is $1.
set -eu
cd "$1"

chroot . useradd --create-home --uid 1000 --shell /bin/bash --groups sudo user
echo '%sudo ALL=(ALL:ALL) NOPASSWD: ALL' >etc/sudoers.d/roost
echo 'Defaults env_keep += "SSL_CERT_FILE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS"' >>etc/sudoers.d/roost
# The account check starts a helper that takes most of a second on gVisor, and has nothing to find.
echo 'Defaults !pam_acct_mgmt' >>etc/sudoers.d/roost
chmod 440 etc/sudoers.d/roost

chroot . git config --system user.name 'Roost Agent'
chroot . git config --system user.email agent@roost.invalid
chroot . git config --system init.defaultBranch main

# The computer is the virtual environment.
printf '[global]\nbreak-system-packages = true\n' >etc/pip.conf
# A login shell starts its PATH afresh.
cat >etc/profile.d/roost.sh <<'END'
PATH="$PATH:$HOME/.local/bin:/opt/roost/claude/bin"
END
# Every command from E2B's clients is a login shell, and on gVisor each program that it starts costs 15 ms.
# shellcheck disable=SC2016
sed -i 's/\$(id -u)/${EUID:-$(id -u)}/; s,\$(run-parts .*),/etc/profile.d/*.sh,' etc/profile
rm etc/skel/.bash_logout home/user/.bash_logout
# Only HTTPS leaves a computer.
sed -i 's,http://,https://,' etc/apt/sources.list

# These were copied from the host, or would be the same in every computer.
rm -f etc/hostname etc/resolv.conf etc/machine-id var/lib/dbus/machine-id
touch etc/machine-id
mkdir -p opt/roost

if [ -e usr/sbin/dockerd ]; then
    chroot . usermod --append --groups docker user
    # Docker starts when it is first used. Nothing reads a console, or reaches a time server.
    chroot . systemctl disable docker.service containerd.service
    chroot . systemctl mask getty.target apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service
fi
