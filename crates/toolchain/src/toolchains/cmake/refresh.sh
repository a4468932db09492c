# shellcheck shell=sh
# Takes from a tree's build folders what Make and Ninja would not see to be stale. Objects stay.
# Arguments: the folder of notes, a digest of all files, and one of CMake's own.
set -e
notes=$1 files=$2 settings=$3 old_files='' old_settings=''
[ ! -f "$notes/built" ] || read -r old_files old_settings <"$notes/built"
[ "$files" != "$old_files" ] || exit 0

lost=
[ ! -f "$notes/paths" ] || while IFS= read -r path; do
  [ -e "$path" ] || [ -L "$path" ] || lost=1
done <"$notes/paths"

find . -maxdepth 5 \( -name .git -o -name _deps -o -name node_modules \) -prune -o -name CMakeCache.txt -print |
  while IFS= read -r cache; do
    folder=${cache%/*}
    [ ! -f "$folder/CMakeLists.txt" ] || continue
    # CTest runs whatever program it finds, even one that no rule builds any more.
    find "$folder" \( -name CMakeFiles -o -name _deps \) -prune -o -type f -perm -100 -exec grep -IL '' {} + |
      while IFS= read -r program; do rm -f "$program"; done
    if [ -n "$lost" ] || [ "${old_settings:-$settings}" != "$settings" ]; then
      # Nothing removes the copy of a file that is gone, or that no rule copies any more.
      find "$folder" \( -name CMakeFiles -o -name _deps \) -prune -o ! -type d ! -name CMakeCache.txt \
        ! -name Makefile ! -name '*.ninja' ! -name '.ninja_*' ! -name '*.o' -exec rm -f {} +
    fi
    if [ "$settings" = "$old_settings" ]; then
      # The next build configures again, which globs and copies files anew.
      touch "$cache"
    else
      # It would keep the old default of each option.
      rm "$cache"
    fi
  done

# FetchContent would throw away sources that it has no record of, and download them again.
find . -maxdepth 5 -name node_modules -prune -o -path '*/_deps/*-src' -prune -print |
  while IFS= read -r sources; do
    cache=${sources%/_deps/*}/CMakeCache.txt
    [ -f "$cache" ] || echo FETCHCONTENT_FULLY_DISCONNECTED:BOOL=ON >"$cache"
  done

if [ "$settings" != "$old_settings" ] && [ -f "$notes/configure" ]; then
  # If this fails, the command meets the same error and shows it.
  "$(command -v bash || echo sh)" "$notes/configure" >/dev/null 2>&1 || :
fi
mkdir -p "$notes"
git -c core.quotePath=false ls-files >"$notes/paths" 2>/dev/null || :
echo "$files $settings" >"$notes/built"
