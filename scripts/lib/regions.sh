# shellcheck shell=bash disable=SC2034
# What scripts/local-regions and scripts/region agree on. Needs common.sh.

REGIONS=(us-east us-west eu-west)
SHARES=(50 30 20)

# The scratch directory of the scripts/local-regions whose first port is PORT.
run_dir() { echo "$WEIR_ROOT/target/local-regions/$1"; }

# A run that was killed leaves its pid file, and the pid may since belong to another program.
local_regions_running() {
  local file
  file=$(run_dir "$1")/pid
  [ -s "$file" ] && [[ $(ps -ww -o args= -p "$(<"$file")") == *local-regions* ]]
}
