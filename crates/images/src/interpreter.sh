#!/bin/sh
# Finishes the image `code-interpreter-v1`, whose root is $1. What it runs is in ../stock/interpreter.
set -eu
cd "$1"

# Python looks for this folder only as it starts, which the warm kernel has done before any `pip install`.
chroot . setpriv --reuid user --regid user --clear-groups env -i HOME=/home/user \
    python3 -c 'import os, site; os.makedirs(site.getusersitepackages())'
# The first import lists the fonts, which takes seconds.
chroot . env -i HOME=/root python3 -c 'import matplotlib.pyplot'
# Templates that were made from E2B's image name this as their start command.
mkdir root/.jupyter
ln -s /opt/roost/platform/interpreter/start root/.jupyter/start-up.sh
# pip will not upgrade a package that has no list of files. With an empty one, it installs in front of Debian's.
for package in usr/lib/python3/dist-packages/*.dist-info; do
    touch "$package/RECORD"
done
