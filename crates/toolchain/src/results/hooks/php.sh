# shellcheck shell=sh
# An empty entry stands for PHP's own folder of settings.
export PHP_INI_SCAN_DIR="${PHP_INI_SCAN_DIR-}:$SHEPHERD_TEST_HOOKS/php"
