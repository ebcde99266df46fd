# shellcheck shell=sh
# Debian's launcher reads this. A computer has no graphics card and no keyring.
CHROMIUM_FLAGS="$CHROMIUM_FLAGS --disable-gpu --password-store=basic"
CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-first-run --hide-crash-restore-bubble --start-maximized"
CHROMIUM_FLAGS="$CHROMIUM_FLAGS --disable-background-networking --disable-component-update"
# In a folder of this name it would keep a deleted file open, with which gVisor cannot save a computer.
metrics=${XDG_CONFIG_HOME:-$HOME/.config}/chromium/BrowserMetrics
[ -e "$metrics" ] || install -D -m 600 /dev/null "$metrics"
# Under emulation its processes take longer to start than it would wait, and the first page stays blank.
CHROMIUM_FLAGS="$CHROMIUM_FLAGS --ipc-connection-timeout=600"
