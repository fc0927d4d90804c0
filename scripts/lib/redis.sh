# shellcheck shell=bash
# Gets Redis and Valkey. Needs common.sh and cache.sh.

REDIS_8=$WEIR_CACHE/redis-8.8.0
VALKEY=$WEIR_CACHE/valkey-9.1.0

get_redis_8() { conda_package "${REDIS_8##*/}" "redis-server=${REDIS_8##*-}"; }
get_valkey() { conda_package "${VALKEY##*/}" "valkey-server=${VALKEY##*-}"; }

# Puts a redis-server of version 7 or later on PATH.
need_redis() {
  if ! has redis-server && has apt-get; then
    cached redis-debian unpack_debian_redis
    PATH=$WEIR_CACHE/redis-debian/bin:$PATH
  fi
  has redis-server && [[ $(redis-server --version) != *" v="[0-6].* ]] && return
  has micromamba ||
    die "Redis 7 or later is missing. Install it, or install micromamba and this script will get it."
  get_redis_8
  PATH=$REDIS_8/bin:$PATH
}

# Unpacks Debian's Redis, and the libraries this machine lacks for it, into DIR. Needs no root.
unpack_debian_redis() (
  mkdir -p "$1/bin" && cd "$1" || exit
  apt-get install --simulate --no-install-recommends redis-tools | awk '$1 == "Inst" { print $2 }' |
    xargs apt-get download -qq -o APT::Sandbox::User="$(id -un)" redis-server redis-tools ||
    die "run 'apt-get update' and try again, or install redis-server"
  for package in *.deb; do
    dpkg --extract "$package" . || exit
  done
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
    "$(printf '%s:' "$1"/usr/lib/*-linux-*)$1/usr/lib" "$1/usr/bin/redis-server" >bin/redis-server
  chmod +x bin/redis-server
)
