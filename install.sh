#!/bin/sh
# Installs shepherd from a release archive, once that matches the .sha256 file beside it.
#
# Usage: install.sh SOURCE [PREFIX]      PREFIX defaults to ~/.local
#
# SOURCE is the URL or path of an archive, or of a folder of archives that is named for its version,
# such as https://github.com/OWNER/shepherd/releases/download/v0.2.0
#
# Exits with 1 if there is no archive to be had, and with 2 on any other failure.
set -eu

fail() {
  echo "error: $2" >&2
  exit "$1"
}

target() {
  case $(uname -sm) in
    "Linux x86_64") echo x86_64-unknown-linux-gnu ;;
    "Linux aarch64") echo aarch64-unknown-linux-gnu ;;
    "Darwin arm64") echo aarch64-apple-darwin ;;
    *) fail 1 "no archive is released for $(uname -sm): build one with tools/release" ;;
  esac
}

fetch() {
  case $1 in
    *://*) curl --silent --show-error --fail --location --retry 3 --proto-redir =https --output "$2" --url "$1" ;;
    *) cp -- "$1" "$2" ;;
  esac
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

[ $# -eq 1 ] || [ $# -eq 2 ] || fail 2 "usage: install.sh SOURCE [PREFIX]"
archive=${1%/} prefix=${2:-$HOME/.local}
case $archive in
  *.tar.gz) ;;
  *)
    version=${archive##*/}
    archive=$archive/shepherd-${version#v}-$(target).tar.gz
    ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The URL stays out of messages, since it may hold a login.
fetch "$archive" "$work/archive" || fail 1 "the archive cannot be fetched: check its address"
fetch "$archive.sha256" "$work/sum" || fail 2 "the archive has no .sha256 file beside it, so nothing was installed"
actual=$(sha256 <"$work/archive")
[ -n "$actual" ] || fail 2 "sha256sum or shasum is needed to check the archive"
[ "$actual" = "$(cut -d ' ' -f 1 "$work/sum")" ] ||
  fail 2 "the archive does not match its checksum, so nothing was installed: fetch it again"

# Tried first, so that an archive for another system does not replace a shepherd that works.
mkdir "$work/files"
tar -xzf "$work/archive" -C "$work/files" --strip-components 1 || fail 2 "the archive cannot be unpacked"
installed=$("$work/files/bin/shepherd" --version) || fail 2 "the archive holds no shepherd that runs on this system"

{ mkdir -p "$prefix/bin" && rm -f "$prefix/bin/shepherd" && cp -RP "$work/files/." "$prefix"; } ||
  fail 2 "cannot write to $prefix: name another folder after the archive"
echo "Installed $installed in $prefix/bin"
