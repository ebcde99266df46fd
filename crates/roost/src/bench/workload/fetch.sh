#!/bin/bash
# Leaves project.tar here: a real project as a git bundle, and what installing it needs.
set -euo pipefail
python3 -m venv tools
mkdir project source
tools/bin/pip download --quiet --dest project setuptools==80.9.0 pytest==8.4.1
tools/bin/pip download --quiet --no-deps --no-binary simplejson simplejson==3.20.1
tar -xf simplejson-*.tar.gz -C source --strip-components 1 --no-same-owner
git -C source init --quiet --initial-branch main
git -C source add --all
git -C source -c user.name=Bench -c user.email=bench@example.com commit --quiet --message Import
git -C source bundle create --quiet ../project/bundle HEAD main
tar -cf project.tar project
