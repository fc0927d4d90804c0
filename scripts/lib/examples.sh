# shellcheck shell=bash
# What the Python and Node examples need. Needs common.sh and cache.sh.

make_python_environment() {
  python3 -m venv "$2" && "$2/bin/pip" install --quiet --requirement "$1"
}

# Sets PYTHON_TOOLS to a folder with the pinned python, mypy and ruff.
need_python_packages() {
  local pins=$WEIR_ROOT/examples/python/requirements.txt name
  name=python-$(cksum <"$pins" | cut -d ' ' -f 1)
  cached "$name" make_python_environment "$pins"
  export PYTHON_TOOLS=$WEIR_CACHE/$name/bin
}

# need_node_packages FOLDER
need_node_packages() {
  need_program npm nodejs=22 "apt install npm"
  npm ci --prefix "$1" --silent --no-audit --no-fund --prefer-offline
}
