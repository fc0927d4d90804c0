# shellcheck shell=bash
# What every script needs: the checkout's root, messages and --help.

WEIR_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export WEIR_ROOT

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

usage_error() {
  say "$* (see --help)"
  exit 2
}

# A script's opening comment is its help text.
show_help() {
  sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0"
  exit 0
}

has() { command -v "$1" >/dev/null; }

is_port() { [[ $1 =~ ^[1-9][0-9]{0,4}$ ]] && (($1 <= 65535)); }
