# shellcheck shell=sh disable=SC2086,SC2154
# Makes an empty cluster for the `postgres` command that follows, which is to listen on $port.

export PGDATA="$SERVICE_DIR/data" PGPORT="$port"
as_owner=
if [ "$(id -u)" = 0 ] && chown 65534 "$SERVICE_DIR" 2>/dev/null; then
  # Only with no sandbox are we root here. The server must still find its way into root's folders.
  as_owner='setpriv --reuid=65534 --regid=65534 --clear-groups --securebits=+no_setuid_fixup
    --inh-caps=+dac_override --ambient-caps=+dac_override'
elif ! id -un >/dev/null 2>&1; then
  # initdb needs a user with a name, which one from a directory service lacks in the sandbox.
  as_owner='unshare --user'
fi
$as_owner initdb --username=postgres --auth=trust --encoding=UTF8 --locale=C --no-sync >/dev/null

# The usual folder for the socket cannot be written, and the data is thrown away.
printf '%s\n' "unix_socket_directories = ''" 'fsync = off' >>"$PGDATA/postgresql.conf"

identifier() { printf '"%s"' "$(printf %s "$1" | sed 's/"/""/g')"; }
user=${PGUSER:-postgres}
database=${PGDATABASE:-$user}
if [ "$user/$database" != postgres/postgres ]; then
  {
    [ "$user" = postgres ] || printf 'CREATE ROLE %s SUPERUSER LOGIN\n' "$(identifier "$user")"
    [ "$database" = postgres ] || printf 'CREATE DATABASE %s\n' "$(identifier "$database")"
  } | $as_owner postgres --single -c exit_on_error=on postgres >/dev/null
fi
