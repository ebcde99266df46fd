# shellcheck shell=bash
# Hosts made of namespaces. `cluster` sources this, and sets STATE.
#
# The switch has a bridge and no other interface, so nothing leaves it and this machine's own network is
# untouched. Each host's processes are inside the switch's, so ending that one ends them all.

declare -A ADDRESS=(
    [storage]=10.77.0.10
    [server1]=10.77.0.11 [server2]=10.77.0.12
    [node1]=10.77.0.21 [node2]=10.77.0.22 [node3]=10.77.0.23
)

# The first process of a host, or of the switch, as this process would number it. It holds a lock on the file.
first_process() {
    local inode
    inode=$(stat -c %i "$STATE/$1/alive" 2>/dev/null) || return 1
    lslocks --noheadings --raw --output PID,INODE | awk -v inode="$inode" '$2 == inode { print $1; found = 1 } END { exit !found }'
}

# on HOST COMMAND...
on() {
    local pid
    pid=$(first_process "$1") || fail "$1 is not running"
    nsenter --target "$pid" --net --pid --mount --uts --wd="$PWD" env no_proxy='*' NO_PROXY='*' "${@:2}"
}

# Prints a command that makes a host's namespaces, and keeps them.
keeper() {
    printf '%q ' setsid --fork unshare --net --pid --uts --fork --mount-proc flock --no-fork "$STATE/$1/alive" \
        bash -c 'while :; do sleep infinity & wait; done'
}

start_switch() {
    mkdir -p "$STATE/switch"
    eval "$(keeper switch)" </dev/null &>/dev/null
    wait_for "the switch" first_process switch
    on switch ip -batch - <<IP
link set lo up
link add switch type bridge
address add 10.77.0.1/24 dev switch
link set switch up
IP
}

# It keeps its folder from before, as a machine keeps its disk.
start_host() {
    mkdir -p "$STATE/$1"
    on switch bash -c "$(keeper "$1")" </dev/null &>/dev/null
    wait_for "$1" first_process "$1"
    local inner
    inner=$(awk '/^NSpid/ { print $(NF - 1) }' "/proc/$(first_process "$1")/status")
    # The kernel frees a dead host's interface only after a while.
    on switch ip link delete "$1" 2>/dev/null || true
    on switch ip link add "$1" up master switch type veth peer eth0 address "02:00:00:00:00:${ADDRESS[$1]##*.}" netns "$inner"
    on "$1" hostname "$1"
    on "$1" ip -batch - <<IP
link set lo up
address add ${ADDRESS[$1]}/24 dev eth0
link set eth0 up
IP
}

# As if its power had failed.
kill_host() {
    local pid
    pid=$(first_process "$1") || return 0
    kill -KILL "$pid"
    wait_for "the end of $1" test ! -e "/proc/$pid/ns/pid"
}
