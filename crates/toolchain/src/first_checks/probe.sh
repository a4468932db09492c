# shellcheck shell=bash disable=SC2154
# $above lists this folder and those over it, up to the root, as in `./ ./../`.

say() { echo "[shepherd] $*"; }
lacks() { say lacks "$1"; }

has() {
  case $(command -v -- "$1") in
    '') false ;;
    # A version manager has a shim even for what the chosen version lacks.
    */shims/*) "$1" --version || [ $? != 127 ] ;;
  esac
} >/dev/null 2>&1

need() { has "$1" || lacks "$1"; }

need_module() {
  "$1" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$2" ||
    lacks "$2"
}

# With no packages installed yet, there is no telling.
need_package() {
  installed=
  for folder in $above; do
    [ ! -e "${folder}node_modules/.bin/$1" ] || return 0
    [ ! -d "${folder}node_modules/.bin" ] || installed=1
  done
  [ -z "$installed" ] || need "$1"
}

# A check looks in a virtual environment only for what PATH lacks, and PATH's Python has other packages.
prefer_the_projects() {
  found=$(command -v -- "$1") || return 0
  for folder in $above; do
    for bin in "${folder#./}.venv/bin" "${folder#./}venv/bin"; do
      [ -x "$bin/$1" ] || continue
      [ "$bin" -ef "${found%/*}" ] || { PATH=$PWD/$bin:$PATH && say shadowed "$bin"; }
      return 0
    done
  done
}

prefer_tox() {
  if [ -n "${VIRTUAL_ENV-}" ] || [ -d .venv ] || [ -d venv ] || ! has tox; then return 1; fi
  for found in .tox/*/bin/pytest; do
    [ -x "$found" ] || continue
    found=${found#.tox/}
    say tox "${found%%/*}"
    return 0
  done
  return 1
}
