# shellcheck shell=bash
# Runs background processes, notices when one dies, and stops them all. Needs common.sh.

child_pids=()
child_logs=()
foreground_group=

# Arranges that no child outlives this script.
supervise() {
  trap stop_children EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# interruptibly COMMAND...: bash holds a trap back until a foreground command ends, and a build or a
# download takes minutes. This runs it in the background, in a process group that one signal ends.
interruptibly() {
  set -m
  "$@" </dev/null &
  foreground_group=$!
  set +m
  wait "$foreground_group"
  foreground_group=
}

# start_child LOG COMMAND...
start_child() {
  "${@:2}" </dev/null >"$1" 2>&1 &
  child_pids+=("$!")
  child_logs+=("$1")
}

# Exits, showing its last words, if a child has stopped.
check_children() {
  local i status=0
  for i in "${!child_pids[@]}"; do
    kill -0 "${child_pids[i]}" 2>/dev/null && continue
    wait "${child_pids[i]}" || status=$?
    tail -n 15 "${child_logs[i]}" >&2
    die "$(basename "${child_logs[i]}" .log) stopped with status $status; its log is ${child_logs[i]}"
  done
}

# stop SECONDS TARGET...: asks processes (or groups, as -ID) to stop, and kills them after SECONDS.
stop() {
  local deadline=$((SECONDS + $1)) target
  shift
  kill -TERM -- "$@" 2>/dev/null || true
  for target; do
    while kill -0 -- "$target" 2>/dev/null; do
      ((SECONDS < deadline)) || { kill -KILL -- "$target" 2>/dev/null || true; break; }
      sleep 0.1
    done
  done
}

stop_children() {
  trap '' HUP INT TERM
  [ -z "$foreground_group" ] || stop 5 "-$foreground_group"
  # The shell's own list also has a child whose start the signal interrupted.
  # shellcheck disable=SC2046
  stop 10 $(jobs -pr)
  wait
}
