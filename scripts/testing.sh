# shellcheck shell=bash
# What the test scripts share. They source it from the project's root.
# shellcheck source=scripts/setup
. scripts/setup

# The servers and clients that the tests use on the host.
set_up_testing() {
    local server unwanted=()
    for server in dovecot nginx docker-registry; do
        PATH=$PATH:/usr/sbin command -v "$server" >/dev/null || unwanted+=("$server")
    done
    set_up busybox-static chromium docker-registry dovecot-imapd flake8 fonts-inter iproute2 jq nginx pebble \
        python3-venv ripgrep shellcheck skopeo sqlite3 tinyproxy-bin zbar-tools
    # Their packages start servers, which nobody asked for.
    [ ${#unwanted[@]} = 0 ] || as_root systemctl disable --now "${unwanted[@]}" 2>/dev/null || true
    fetch_clients
    fetch_e2b
    fetch_servers
}

# Builds all of the Rust, and prints the paths of the test programs. Clippy is the compiler, which
# saves checking every dependency beforehand, and any warning is a failure.
build_tests() {
    local built warnings status=0
    built=$(RUSTC_WORKSPACE_WRAPPER=$(command -v clippy-driver) \
        cargo build --locked --workspace --all-targets --message-format json) || status=$?
    warnings=$(jq -r 'select(.reason == "compiler-message").message.rendered' <<<"$built")
    if [ "$status" != 0 ] || [ -n "$warnings" ]; then
        echo "$warnings" >&2
        return 1
    fi
    jq -r 'select(.profile.test and .executable and .target.test).executable' <<<"$built"
}

build_system_tests() {
    build_tests | grep /system-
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

E2B=/var/cache/roost-test/e2b

# E2B's SDKs and its command line.
fetch_e2b() {
    local lists=crates/roost/tests/e2b wanted
    wanted=$(cat "$lists"/requirements*.txt "$lists/package.json")
    [ "$(cat "$E2B/installed" 2>/dev/null)" = "$wanted" ] && return
    echo "fetching E2B's clients" >&2
    as_root rm -rf "$E2B"
    as_root install -d -o "$(id -u)" "$E2B"
    python3 -m venv "$E2B/current"
    python3 -m venv "$E2B/older"
    "$E2B/current/bin/pip" install --quiet --disable-pip-version-check -r "$lists/requirements.txt"
    "$E2B/older/bin/pip" install --quiet --disable-pip-version-check -r "$lists/requirements-older.txt"
    cp "$lists/package.json" "$E2B"
    npm install --prefix "$E2B" --silent --ignore-scripts
    echo "$wanted" >"$E2B/installed"
}

SERVERS=/var/cache/roost-test/servers

# The servers that Debian lacks, has too old, or would start for good.
fetch_servers() {
    local conda=(mailpit minio-server nomad postgresql prometheus) node=@modelcontextprotocol/server-everything
    local python=('django>=5.2,<5.3' git-remote-s3==0.4.2 'radicale>=3.5,<4')
    local wanted="${conda[*]} ${python[*]} $node"
    [ "$(cat "$SERVERS/installed" 2>/dev/null)" = "$wanted" ] && return
    if ! command -v micromamba >/dev/null; then
        echo "the tests need micromamba on PATH, to install ${conda[*]} from conda-forge" >&2
        return 1
    fi
    echo "fetching $wanted" >&2
    as_root rm -rf "$SERVERS"
    as_root install -d -o "$(id -u)" "$SERVERS" "$SERVERS/bin"
    micromamba create --quiet --yes --prefix "$SERVERS/conda" --channel conda-forge "${conda[@]}"
    python3 -m venv "$SERVERS/python"
    "$SERVERS/python/bin/pip" install --quiet --disable-pip-version-check "${python[@]}"
    npm install --prefix "$SERVERS/node" --silent --ignore-scripts "$node"
    ln -s "$SERVERS"/conda/bin/{initdb,mailpit,minio,nomad,pg_ctl,postgres,prometheus,psql} \
        "$SERVERS"/python/bin/{django-admin,git-remote-s3,radicale} \
        "$SERVERS"/node/node_modules/.bin/mcp-server-everything "$SERVERS/bin"
    echo "$wanted" >"$SERVERS/installed"
}
