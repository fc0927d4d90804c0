# shellcheck shell=bash
# Gets what the page and metrics tests need. Needs common.sh, cache.sh and debian.sh.

need_browser() {
  has chromium || need_packages chromium
  need_program node nodejs=22 "apt-get install nodejs npm"
  npm ci --silent --prefix "$WEIR_ROOT/crates/cli/tests/operate/browser"
}

need_promtool() {
  has promtool && return
  has apt-get || die "promtool is missing. Install Prometheus, which comes with it."
  cached promtool-debian unpack_debian_promtool
  PATH=$PATH:$WEIR_CACHE/promtool-debian/usr/bin
}

# Installing the package would need root, and would start a Prometheus server.
unpack_debian_promtool() (
  mkdir -p "$1" && cd "$1" || exit
  apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus ||
    die "run 'apt-get update' and try again, or install promtool"
  dpkg --fsys-tarfile prometheus_*.deb | tar --extract ./usr/bin/promtool && rm prometheus_*.deb
)
