#!/bin/bash
# The kernel for Bash. piped_kernels.py has its protocol.
_socket=$1 _is_busy=
shift
shopt -s expand_aliases
# This leaves the code's own loops too.
trap '[ -z "$_is_busy" ] || continue 1000 2>/dev/null' INT

_answer() {
    [ "$_is_busy" ] || return 0
    _is_busy=
    [ "$_status" = 0 ] || printf '{"type":"error","name":"ExitStatus","value":"%d","traceback":""}\n' "$_status"
    echo
}

while _answer >&"$_socket" && IFS= read -r -d '' -u "$_socket" _code; do
    _is_busy=yes _status=130
    eval "$_code"
    _status=$?
done
