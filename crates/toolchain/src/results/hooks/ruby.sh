# shellcheck shell=sh
# RUBYOPT has no way to quote a space. A whole path is better, since commands often replace RUBYLIB.
case $SHEPHERD_TEST_HOOKS in
  *[[:space:]]*)
    export RUBYLIB="${RUBYLIB:+$RUBYLIB:}$SHEPHERD_TEST_HOOKS/ruby"
    export RUBYOPT="${RUBYOPT:+$RUBYOPT }-rshepherd_hook"
    ;;
  *) export RUBYOPT="${RUBYOPT:+$RUBYOPT }-r$SHEPHERD_TEST_HOOKS/ruby/shepherd_hook.rb" ;;
esac
