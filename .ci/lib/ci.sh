# shellcheck shell=bash
# What every CI script starts with. They run as root on Debian, from the checkout's root.

source scripts/lib/common.sh
source scripts/lib/debian.sh
case ${1:-} in -h | --help) show_help ;; esac

step() { printf '\n== %s (%d s in)\n' "$*" "$SECONDS"; }

# within SECONDS WHAT COMMAND...: waits for COMMAND to succeed.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:3}"; do
    ((SECONDS < deadline)) || die "waited $1 s in vain until $2"
    sleep 0.2
  done
}

# expect WHAT WANTED GOT
expect() { [ "$2" = "$3" ] || die "$1: expected '$2', got '$3'"; }
