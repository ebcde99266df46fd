# shellcheck shell=bash
# What the test scripts share. They source it from the project's root.
# shellcheck source=scripts/setup
. scripts/setup

# Builds the system tests, and prints the path of their program.
build_system_tests() {
    cargo test --locked --workspace --exclude roost-fuzz --no-run --message-format json |
        jq -r 'select(.target.name == "system" and .executable).executable'
}
