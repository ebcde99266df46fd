# shellcheck shell=bash
# What the test scripts share. They source it from the project's root.
# shellcheck source=scripts/setup
. scripts/setup

# Builds the system tests, and prints the path of their program.
build_system_tests() {
    cargo test --locked --workspace --exclude roost-fuzz --no-run --message-format json |
        jq -r 'select(.target.name == "system" and .executable).executable'
}

# Programs that the gateway's tests run in a guest, and that no image has. They are unpacked, not installed.
fetch_clients() {
    local packages=cargo,chromium,golang-go,openjdk-21-jdk-headless,python3-grpcio,python3-websockets
    local tree=/var/cache/roost-test/clients
    [ "$(cat "$tree.list" 2>/dev/null)" = "$packages" ] && return
    echo "fetching $packages" >&2
    as_root rm -rf "$tree"
    as_root mkdir -p "$tree"
    as_root mmdebstrap --quiet --mode=root --variant=extract --include="$packages" trixie "$tree" ${ROOST_DEBIAN_MIRROR:+"$ROOST_DEBIAN_MIRROR"}
    as_root tar -cf "$tree.tar" -C "$tree" --exclude=usr/share/{doc,man,locale,icons} --exclude=jmods etc usr
    as_root rm -rf "$tree"
    echo "$packages" | as_root tee "$tree.list" >/dev/null
}
