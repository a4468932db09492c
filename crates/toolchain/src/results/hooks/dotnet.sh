# shellcheck shell=sh
# MSBuild reads variables as properties.
export CustomAfterMicrosoftCommonTargets="${CustomAfterMicrosoftCommonTargets:-$SHEPHERD_TEST_HOOKS/trx.targets}"
# With no sandbox, its servers would otherwise be shared with the user's builds.
export MSBUILDDISABLENODEREUSE=1 UseSharedCompilation=false
