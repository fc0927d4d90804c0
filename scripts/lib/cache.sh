# shellcheck shell=bash
# The download cache. Needs common.sh.

WEIR_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/weir

# cached NAME COMMAND...: unless $WEIR_CACHE/NAME exists, fills it by running COMMAND... DIR.
#
# NAME is a link made after COMMAND succeeds, so an interrupted download is never taken for a whole
# one, and of two at once the first to finish wins. A rename would not do: conda environments
# contain their own path.
cached() (
  name=$1
  shift
  [ -d "$WEIR_CACHE/$name" ] && exit
  say "getting $name into $WEIR_CACHE"
  mkdir -p "$WEIR_CACHE"
  attempt=$(mktemp -d "$WEIR_CACHE/.$name.XXXXXX")
  trap '[ "$WEIR_CACHE/$name" -ef "$attempt/files" ] || rm -rf "$attempt"' EXIT
  "$@" "$attempt/files" >&2 || die "could not get $name"
  ln -sn "$attempt/files" "$WEIR_CACHE/$name" 2>/dev/null || [ -d "$WEIR_CACHE/$name" ] ||
    die "$WEIR_CACHE/$name is damaged: delete it and try again"
)

# conda_package NAME SPEC: puts conda-forge's package SPEC in $WEIR_CACHE/NAME.
conda_package() {
  cached "$1" micromamba create --yes --quiet --root-prefix "$WEIR_CACHE/mamba" \
    --override-channels --channel conda-forge "$2" --prefix
}

# need_program PROGRAM SPEC HINT: puts PROGRAM on PATH, from conda-forge's SPEC if it is missing.
need_program() {
  local name=${2/=/-}
  has "$1" && return
  [ -d "$WEIR_CACHE/$name" ] || has micromamba ||
    die "$1 is missing. Install it ($3), or install micromamba and this script will get it."
  conda_package "$name" "$2"
  PATH=$PATH:$WEIR_CACHE/$name/bin
}
