# shellcheck shell=sh
# Read by a check's shell before its command, with SHEPHERD_TEST_HOOKS and SHEPHERD_TEST_REPORTS set.

# Its time tells the reports that this run wrote from older ones.
: >"$SHEPHERD_TEST_REPORTS/started"

shepherd_hook() {
  case ${PYTHONPATH-} in
    "$SHEPHERD_TEST_HOOKS/python"*) ;;
    *) export PYTHONPATH="$SHEPHERD_TEST_HOOKS/python${PYTHONPATH:+:$PYTHONPATH}" ;;
  esac
  case ${NODE_OPTIONS-} in
    */shepherd.cjs*) ;;
    *) export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require \"$SHEPHERD_TEST_HOOKS/shepherd.cjs\"" ;;
  esac
}
shepherd_hook

# For a command that sets one of those variables itself: its programs get the hooks back as they start.
shepherd_keep_hooks() {
  [ -n "${BASH_VERSION-}" ] || return 0
  for shepherd_program; do
    # shellcheck disable=SC3045
    case $(type -t "$shepherd_program" || :) in
      file | '') eval "function $shepherd_program { (shepherd_hook; command $shepherd_program \"\$@\"); }" ;;
    esac
  done
}

for shepherd_program in cargo go; do
  if command -v "$shepherd_program" >/dev/null; then
    PATH=$SHEPHERD_TEST_HOOKS/$shepherd_program:$PATH
  fi
done

for shepherd_file in "$SHEPHERD_TEST_HOOKS"/start/*; do
  # shellcheck source=/dev/null
  [ ! -f "$shepherd_file" ] || . "$shepherd_file"
done
