# shellcheck shell=sh
# The sandbox's ~/.mavenrc. Every `mvn` and `mvnw` reads it, so it can add to their arguments.

# The installation's own settings may hold a password. Of two such options, Maven takes the first.
set -- "$@" --global-settings "$SHEPHERD_MAVEN_SETTINGS"
[ -z "${SHEPHERD_OFFLINE-}" ] || set -- --offline "$@"

if [ -n "${SHEPHERD_TEST_REPORTS-}" ]; then
  printf 'target/%s-reports\n' surefire failsafe >>"$SHEPHERD_TEST_REPORTS/folders"
  # Surefire 2 cuts the project's frames out of a trace, and the build cache skips tests.
  set -- -DtrimStackTrace=false -Dmaven.build.cache.enabled=false "$@"
  # An old failure must not keep the other modules' tests from running.
  case " $* " in
    *" -ff "* | *" -fae "* | *" -fn "* | *" --fail-"*) ;;
    *) set -- --fail-at-end "$@" ;;
  esac
fi
