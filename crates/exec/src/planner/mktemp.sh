#!/bin/sh
# mktemp, but in TMPDIR wherever the system's would choose the folder itself.
flags='' prefix=tmp folder=${TMPDIR:-/tmp}
while getopts :dqut:p: option; do
  case $option in
    d | q | u) flags="$flags -$option" ;;
    t) prefix=$OPTARG ;;
    p) folder=$OPTARG ;;
    *) exec /usr/bin/mktemp "$@" ;;
  esac
done
[ "$OPTIND" -gt $# ] || exec /usr/bin/mktemp "$@"
# shellcheck disable=SC2086 # Each flag is a word.
exec /usr/bin/mktemp $flags "${folder%/}/$prefix.XXXXXXXXXX"
