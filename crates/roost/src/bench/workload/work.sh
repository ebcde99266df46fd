#!/bin/bash
# Clones, installs, builds and tests what fetch.sh left, with no network. It prints nothing until it is done.
set -euo pipefail
project=$1
HOME=$(mktemp --directory --tmpdir=/var/tmp)
export HOME PATH=/usr/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=$project REQUIRE_SPEEDUPS=1
cd
{
    git clone "$project/bundle" source
    python3 -m venv tools
    tools/bin/pip install --upgrade setuptools pytest
    tools/bin/pip install --no-build-isolation --editable ./source
    env -C source ../tools/bin/pytest simplejson/tests
} >log 2>&1 || { cat log >&2 && exit 1; }
rm -rf "$HOME"
echo passed
