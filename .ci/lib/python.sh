# shellcheck shell=bash
# Gets programs from PyPI. Needs ci.sh.

source scripts/lib/cache.sh

# need_python_program PACKAGE VERSION: puts its programs on PATH, from an environment of its own.
need_python_program() {
  need_packages python3-venv
  cached "$1-$2" make_environment "$1==$2"
  PATH=$WEIR_CACHE/$1-$2/bin:$PATH
}

make_environment() { python3 -m venv "$2" && "$2/bin/pip" install --quiet "$1"; }
