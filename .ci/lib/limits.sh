# shellcheck shell=bash
# Checks, as a client, on three running regions that use regions/rules.yaml. Each takes us-east's
# port; us-west and eu-west are on the next two. Needs ci.sh.

# check PORT BODY [CURL ARGUMENTS]
check() { curl --silent --show-error --noproxy '*' --max-time 5 "127.0.0.1:$1/v1/check" --data "$2" "${@:3}"; }
status_of() { check "$1" "$2" --output /dev/null --write-out '%{http_code}'; }
denies() { [ "$(status_of "$1" "$2")" = 429 ]; }

message() { printf '{"endpoint": "/api/v1/messages", "attributes": {"user_id": "alice"}, "cost": %d}' "$1"; }
search() { printf '{"endpoint": "/api/v1/search", "attributes": {"api_key": "%s"}, "cost": %d}' "$1" "$2"; }

# admin_status PORT TOKEN
admin_status() {
  curl --silent --show-error --noproxy '*' --max-time 5 --output /dev/null --write-out '%{http_code}' \
    --header "X-Weir-Token: $2" "127.0.0.1:$1/admin/api/status"
}

# check_admin_api PORT TOKEN
check_admin_api() {
  local port
  for port in "$1" $(($1 + 1)) $(($1 + 2)); do
    expect "the admin API on port $port" 200 "$(admin_status "$port" "$2")"
    expect "the admin API on port $port, with another token" 401 "$(admin_status "$port" another)"
  done
}

early_in_the_minute() { (($(date +%s) % 60 < 40)); }

check_limit_is_shared() {
  local east=$1 eu=$(($1 + 2)) n
  # Once the window turns, the count starts to fade.
  within 30 "the minute turns" early_in_the_minute
  expect "eu-west, before alice has spent anything" 200 "$(status_of $eu "$(message 0)")"
  for n in {1..100}; do
    expect "alice's message $n in us-east" 200 "$(status_of "$east" "$(message 1)")"
  done
  # A cost of 0 charges nothing, so eu-west cannot reach the limit by this polling.
  within 10 "eu-west hears of alice's 100" denies $eu "$(message 0)"
  expect "alice's message 101, in eu-west" 429 "$(status_of $eu "$(message 1)")"
}

# spend PORT KEY: spends 600 of KEY's 1000 searches, in the region's own Redis.
spend() {
  local answer
  answer=$(check "$1" "$(search "$2" 600)")
  jq --exit-status '.allowed and (.degraded | not)' <<<"$answer" >/dev/null || die "port $1 answered '$answer'"
}

remaining() { check "$1" "$(search "$2" 0)" | jq --exit-status .remaining; }
has_heard() { [ "$(remaining "$1" "$2")" -lt 500 ]; }
has_not_heard() { [ "$(remaining "$1" "$2")" -gt 900 ]; }

check_cut_and_heal() {
  local east=$1 west=$(($1 + 1)) eu=$(($1 + 2))
  scripts/region cut eu-west --port "$east"
  sleep 1
  spend "$east" from-us
  spend $eu from-eu
  within 30 "us-west hears us-east during the cut" has_heard $west from-us
  sleep 3
  has_not_heard $eu from-us || die "eu-west heard us-east across the cut"
  has_not_heard "$east" from-eu || die "us-east heard eu-west across the cut"
  has_not_heard $west from-eu || die "us-west heard eu-west across the cut"

  scripts/region heal eu-west --port "$east"
  local healed=$SECONDS
  within 60 "eu-west hears us-east again" has_heard $eu from-us
  within 60 "us-east hears eu-west again" has_heard "$east" from-eu
  within 60 "us-west hears eu-west again" has_heard $west from-eu
  echo "the regions agree $((SECONDS - healed)) s after healing"
}
