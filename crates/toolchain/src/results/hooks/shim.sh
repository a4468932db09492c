#!/bin/sh
# Stands in for `go` and `cargo`, which name the tests that pass only when asked to. It asks, keeps the
# answer, and prints what the command would have printed. Any other use goes straight through.
# shellcheck disable=SC2329 # `through` calls the filters.
program=${0##*/} hooks=${0%/*/*} reports=${SHEPHERD_TEST_REPORTS-}

# Build scripts watch PATH, so the real program gets it as it was.
rest=$PATH: kept=
while [ -n "$rest" ]; do
  case ${rest%%:*} in
    "$hooks/go" | "$hooks/cargo") ;;
    *) kept=$kept${rest%%:*}: ;;
  esac
  rest=${rest#*:}
done
PATH=${kept%:}
[ -n "$reports" ] || exec "$program" "$@"

# through FILTER COMMAND...: keeps what the command prints, shows it filtered, and ends as it did.
through() {
  filter=$1 && shift
  report=$reports/$program.$(($(find "$reports" -name "$program.*" | wc -l) + 1000)).$$
  status=$({ { "$@" 3>&- 4>&-; echo $? >&3; } | tee "$report" | "$filter" >&4; } 3>&1)
  exit "${status:-1}"
} 4>&1

as_go_prints() { LC_ALL=C awk -v verbose="$verbose" -f "$hooks/go.awk"; }
merged() { "$@" 2>&1; }
as_quiet_cargo_prints() {
  awk '
    /^(failures|successes):$/ { is_quoting = 1 }
    /^test result: / { is_quoting = 0 }
    is_quoting { print; next }
    /^ +(Compiling|Finished|Running|Doc-tests|Blocking|Locking|Updating|Adding|Download(ing|ed)) / { next }
    /^test .* \.\.\. ok$/ { printf "."; dots = 1; next }
    /^test .* \.\.\. ignored/ { printf "i"; dots = 1; next }
    dots { print ""; dots = 0; if ($0 == "") next }
    /^test .* \.\.\. FAILED$/ { sub(/^test /, ""); sub(/( - should panic)? \.\.\. FAILED$/, " --- FAILED") }
    { print }'
}

subcommand='' skip=''
for word; do
  if [ -n "$skip" ]; then skip='' && continue; fi
  case $word in
    -C | -Z | --config | --color) skip=1 ;;
    -* | +*) ;;
    *) subcommand=$word && break ;;
  esac
done
case $program:$subcommand in
  # A runner that one of these tests starts must not add its own.
  go:test | cargo:test | cargo:t | cargo:nextest) unset SHEPHERD_TEST_REPORTS ;;
  *) exec "$program" "$@" ;;
esac

# An old failure must not keep the other tests from running, unless one failure is all that is asked for.
state=before
for word; do
  shift
  case $state:$program:$word in
    *:-- | *:go:-args) state=past ;;
    past:*) ;;
    *:cargo:--no-fail-fast | *:cargo:--fail-fast | *:cargo:--nff | *:cargo:--ff | *:go:-failfast | *:go:--failfast) continue ;;
    *:cargo:--max-fail=*) continue ;;
    *:cargo:--max-fail) state=limit && continue ;;
    limit:*) state=placed && continue ;;
    before:cargo:test | before:cargo:t | before:cargo:run | before:cargo:r)
      state=placed
      [ -n "${SHEPHERD_TEST_BAIL-}" ] || { set -- "$@" "$word" --no-fail-fast && continue; }
      ;;
  esac
  set -- "$@" "$word"
done

if [ "$program" = cargo ]; then
  case " $* " in
    *" nextest "* | *" --message-format"* | *" --no-run "* | *" --list "* | *" --format"*) exec cargo "$@" ;;
    *" -q "* | *" --quiet "*) ;;
    *) exec cargo "$@" ;;
  esac
  for word; do
    shift
    case $word in -q | --quiet) ;; *) set -- "$@" "$word" ;; esac
  done
  through as_quiet_cargo_prints merged cargo "$@"
fi

# Go's cache of results does not know what a test's subprocesses read.
verbose=0 is_json='' count=-count=1
# shellcheck disable=SC2086
for word in ${GOFLAGS-} "$@"; do
  case ${word#-} in
    args | -args) break ;;
  esac
  case $word in --*) word=${word#-} ;; esac
  case $word in
    -v | -v=true | -test.v | -test.v=true) verbose=1 ;;
    -json | -json=true) is_json=1 ;;
    -count | -count=* | -test.count | -test.count=*) count=-json ;;
    -c | -n | -h | -help | -json=* | -list | -list=* | -bench | -bench=* | -fuzz | -fuzz=*) exec go "$@" ;;
  esac
done

# Our flags go right after `test`, or after the -C that must come first.
state=before
for word; do
  shift
  case $state:$word in
    before:test) state=next ;;
    next:-C) state=folder ;;
    next:-C=* | folder:*) state=next ;;
    next:*) state=placed && set -- "$@" -json "$count" ;;
  esac
  set -- "$@" "$word"
done
[ "$state" = placed ] || set -- "$@" -json "$count"
[ -z "$is_json" ] || through cat go "$@"
through as_go_prints go "$@"
