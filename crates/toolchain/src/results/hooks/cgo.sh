# shellcheck shell=sh
# Go's build cache does not notice an edit to a C header outside the package's folder. It notices flags.
if [ -f go.mod ]; then
  shepherd_headers=$(git ls-files -co --exclude-standard '*/*.h' '*/*.hpp' '*/*.inc' 2>/dev/null |
    while read -r shepherd_file; do
      set -- "${shepherd_file%/*}"/*.go
      [ -f "$1" ] || [ ! -f "$shepherd_file" ] || cksum "./$shepherd_file"
    done || :)
  if [ -n "$shepherd_headers" ]; then
    shepherd_headers=$(printf %s "$shepherd_headers" | cksum)
    export CGO_CPPFLAGS="${CGO_CPPFLAGS-} -DSHEPHERD_HEADERS=${shepherd_headers%% *}"
  fi
fi
