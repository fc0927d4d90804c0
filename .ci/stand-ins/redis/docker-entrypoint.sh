#!/bin/bash
# As in the official image, bare options go to redis-server, and a server started as root becomes
# the user redis.
set -eu
case $1 in -* | *.conf) set -- redis-server "$@" ;; esac
if [[ $1 == redis-server && $EUID == 0 ]]; then
  exec setpriv --reuid=redis --regid=redis --init-groups "$@"
fi
exec "$@"
