# shellcheck shell=bash
# Installs system packages. Needs common.sh.

apt_install() {
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"
}

# need_packages PACKAGE...: for what only works where the system puts it, so cannot be cached.
need_packages() {
  dpkg --status "$@" >/dev/null 2>&1 && return
  if ((EUID != 0)) || ! has apt-get; then
    die "some Debian packages are missing. Run: sudo apt-get install $*"
  fi
  say "installing $*"
  apt_install "$@"
}
