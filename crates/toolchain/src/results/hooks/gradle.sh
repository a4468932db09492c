# shellcheck shell=sh
# With no sandbox, Gradle would otherwise use the user's daemon, or leave one with our variables.
export GRADLE_OPTS="${GRADLE_OPTS:+$GRADLE_OPTS }-Dorg.gradle.daemon=false"
