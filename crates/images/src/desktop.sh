#!/bin/sh
# Finishes the image `desktop`, whose root is $1. What it runs is in ../stock/desktop.
set -eu
cd "$1"
here=/opt/roost/platform/desktop

ln -s $here/Xvfb $here/startxfce4 $here/xdpyinfo usr/local/bin
ln -s $here/chromium.sh etc/chromium.d/roost
ln -s /usr/share/novnc opt/noVNC
# The SDK's examples launch the browser by this name.
ln -s /usr/bin/chromium usr/local/bin/google-chrome
mkdir -p usr/local/share/applications
cat >usr/local/share/applications/google-chrome.desktop <<END
[Desktop Entry]
Type=Application
Name=Chromium
Exec=chromium %U
NoDisplay=true
END
sed -i 's/^WebBrowser=.*/WebBrowser=chromium/; s/^TerminalEmulator=.*/TerminalEmulator=xfce4-terminal/' etc/xdg/xfce4/helpers.rc
mkdir -p etc/chromium/policies/managed
ln -s $here/chromium.json etc/chromium/policies/managed/desktop.json

cat >>etc/bash.bashrc <<'END'
# A terminal of the desktop takes the sandbox's variables.
if [ -n "${ROOST_DESKTOP:-}" ] && [ -r /run/desktop/environment ]; then
    unset ROOST_DESKTOP
    . /run/desktop/environment
fi
END

cat >etc/systemd/system/desktop.service <<END
[Unit]
Description=The desktop
After=systemd-user-sessions.service

[Service]
User=user
RuntimeDirectory=desktop
RuntimeDirectoryMode=0700
RuntimeDirectoryPreserve=yes
ExecStart=$here/session
Restart=always
RestartSec=1
OOMPolicy=continue
TasksMax=infinity

[Install]
WantedBy=graphical.target
END
chroot . systemctl enable desktop.service
# Nothing reads a console, and the rest is work for hardware that a computer lacks.
chroot . systemctl mask getty.target apt-daily.timer apt-daily-upgrade.timer systemd-logind.service ldconfig.service
