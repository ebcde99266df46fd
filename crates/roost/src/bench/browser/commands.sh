#!/bin/bash
# Times one round through a command line, as an agent would use it. Prints microseconds and bytes.
set -euo pipefail
export LC_ALL=C
task=$1
started=${EPOCHREALTIME/./}
if [ "$task" = lease ]; then
    tools cloud_browser_scheduler acquire "$2" >/dev/null
    tools cloud_browser navigate "$2/account" >/dev/null
    tools cloud_browser read >/tmp/seen
    took=$((${EPOCHREALTIME/./} - started))
    tools cloud_browser_scheduler release >/dev/null
    grep -q 'Signed in and stored' /tmp/seen
else
    shift
    "$@" snapshot >/tmp/seen
    took=$((${EPOCHREALTIME/./} - started))
    reference=$(sed -nE 's/.*button "Add" \[(ref=)?([a-z]+[0-9]+)\].*/\2/p' /tmp/seen)
    started=${EPOCHREALTIME/./}
    "$@" click "@$reference" >/dev/null
    ((took += ${EPOCHREALTIME/./} - started))
    "$@" snapshot >/tmp/after
    if cmp -s /tmp/seen /tmp/after; then
        echo "the click changed nothing" >&2
        exit 1
    fi
fi
echo "$took" "$(wc -c </tmp/seen)"
