# shellcheck shell=bash
# What the test scripts share. They source it from the project's root.
# shellcheck source=scripts/setup
. scripts/setup

# The servers and clients that the tests use on the host.
set_up_testing() {
    local had_nginx=true
    [ -e /usr/sbin/nginx ] || had_nginx=false
    set_up chromium flake8 fonts-inter git iproute2 jq nginx pebble shellcheck sqlite3 tinyproxy-bin zbar-tools
    # Its package starts a server on port 80, which nobody asked for.
    $had_nginx || as_root systemctl disable --now nginx 2>/dev/null || true
    fetch_clients
}

# Builds the system tests, and prints the path of their program.
build_system_tests() {
    cargo test --locked --workspace --exclude roost-fuzz --no-run --message-format json |
        jq -r 'select(.target.name == "system" and .executable).executable'
}

# Programs that the gateway's tests run in a guest, and that no image has. They are unpacked, not installed.
fetch_clients() {
    local clients=cargo,chromium,golang-go,openjdk-21-jdk-headless,python3-grpcio,python3-websockets
    local tree=/var/cache/roost-test/clients
    [ "$(cat "$tree.list" 2>/dev/null)" = "$clients" ] && return
    echo "fetching $clients" >&2
    as_root rm -rf "$tree"
    as_root mkdir -p "$tree"
    as_root mmdebstrap --quiet --mode=root --variant=extract --include="$clients" trixie "$tree" ${ROOST_DEBIAN_MIRROR:+"$ROOST_DEBIAN_MIRROR"}
    as_root tar -cf "$tree.tar" -C "$tree" --exclude=usr/share/{doc,man,locale,icons} --exclude=jmods etc usr
    as_root rm -rf "$tree"
    echo "$clients" | as_root tee "$tree.list" >/dev/null
}
