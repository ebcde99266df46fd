# shellcheck shell=bash
# /etc/profile has just replaced the PATH that this shell was given, which is the image's.
while IFS= read -r -d '' roost_variable; do
    case $roost_variable in PATH=*) PATH=${roost_variable#PATH=} ;; esac
done 2>/dev/null </proc/$$/environ
unset roost_variable
