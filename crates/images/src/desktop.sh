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

# Starts the program $1 with some of libc's functions replaced by those on stdin. Its children go without.
amend() {
    {
        printf '#define _GNU_SOURCE\n#include <stdlib.h>\n#include <sys/ioctl.h>\n#include <sys/syscall.h>\n'
        printf '#include <stdarg.h>\n#include <unistd.h>\n'
        echo '__attribute__((constructor)) static void forget(void) { unsetenv("LD_PRELOAD"); }'
        cat
    } | chroot . env -u TMPDIR gcc -O2 -Wall -Werror -shared -fPIC -xc - -o "/usr/local/lib/$1.so"
    printf '#!/bin/sh\nLD_PRELOAD=/usr/local/lib/%s.so exec /usr/bin/%s "$@"\n' "$1" "$1" >"usr/local/bin/$1"
    chmod +x "usr/local/bin/$1"
}

# A copy of the template has a new name, so each of its windows would be titled as another host's.
amend xfwm4 <<'END'
int gethostname(char *name, size_t size) { return -1; }
END

# It needs a terminal's packet mode, which gVisor lacks. In that mode, data is read with a zero in front.
amend xfce4-terminal <<'END'
static int lacks_packets;

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    long result = syscall(SYS_ioctl, fd, request, va_arg(rest, void *));
    va_end(rest);
    if (request != TIOCPKT || result == 0) return result;
    lacks_packets = 1;
    return 0;
}

ssize_t read(int fd, void *buffer, size_t size) {
    int number, header = lacks_packets && size > 1 && ioctl(fd, TIOCGPTN, &number) == 0;
    long count = syscall(SYS_read, fd, (char *)buffer + header, size - header);
    if (count <= 0 || !header) return count;
    *(char *)buffer = TIOCPKT_DATA;
    return count + 1;
}
END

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
