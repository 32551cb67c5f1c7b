#!/usr/bin/env bash
# Builds the Dockerfile and runs the image, with no Docker engine and no image registry.
#
# Needs root on Linux, and buildah, debootstrap, curl, jq and iproute2. The base image is a Debian
# made by debootstrap and kept in .cache/image-base; DEBIAN_MIRROR names another mirror. The image
# runs in a network namespace of its own, so the ports below clash with nothing.
set -euo pipefail

script=$(realpath "$0")
cd "$(dirname "$script")/.."
readonly BASE_FOLDER=.cache/image-base
readonly PATIENCE_SECONDS=90

fail() {
  echo "check-image: $*" >&2
  [[ ! -s ${work-}/proxy.err ]] || tail -n 40 "$work/proxy.err" >&2
  exit 1
}

# expect WHAT ACTUAL PATTERN
expect() {
  # shellcheck disable=SC2053 # the pattern is a glob
  [[ $2 == $3 ]] || fail "$1: expected $3, got: $2"
  echo "ok: $1"
}

eventually() {
  local deadline=$((SECONDS + PATIENCE_SECONDS))
  until "$@" >"$work/tried" 2>&1; do
    ((SECONDS < deadline)) || fail "gave up on: $* ($(cat "$work/tried"))"
    sleep 0.2
  done
}

store() { buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"; }
config() { jq -r ".Docker.config | $1" "$work/image.json"; }
inside() { store run --isolation chroot "$@"; }
get() { curl --silent --show-error --noproxy '*' --max-time "$PATIENCE_SECONDS" "$@"; }
status() { get --output /dev/null --write-out '%{http_code}' "$@"; }
ids() { sed -n 's/^id: //p' | paste -sd ' '; }

make_base() {
  [[ -d $BASE_FOLDER ]] && return
  echo "Making $BASE_FOLDER, once"
  rm -rf --one-file-system "$BASE_FOLDER.part"
  mkdir -p .cache
  debootstrap --variant=minbase --include=python3,python3-venv,python-is-python3,ca-certificates \
    bookworm "$BASE_FOLDER.part" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >"$work/base.log" 2>&1 ||
    fail "debootstrap failed: $(tail -n 20 "$work/base.log")"
  mv "$BASE_FOLDER.part" "$BASE_FOLDER"
}

build() {
  local draft
  draft=$(store from scratch)
  store add --quiet "$draft" "$BASE_FOLDER" /
  store config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$draft"
  store commit --quiet --rm --format docker "$draft" localhost/base >/dev/null
  # Only the docker format holds a health check. pip trusts what this machine trusts.
  store bud --isolation chroot --format docker --pull-never --build-arg BASE=localhost/base \
    --volume /etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro \
    --tag localhost/sse-chaos . >"$work/build.log" 2>&1 ||
    fail "the build failed: $(tail -n 30 "$work/build.log")"
  store inspect --type image localhost/sse-chaos >"$work/image.json"
  store from --pull-never --name box localhost/sse-chaos >/dev/null
}

# start NAME COMMAND...: runs it in the image with $options, and waits for its first line.
start() {
  local name=$1
  shift
  rm -f "$work/$name.out"
  # shellcheck disable=SC2016 # for the shell inside
  inside "${options[@]}" box -- sh -c 'echo $$ >/data/$0.pid && exec "$@"' "$name" "$@" \
    >"$work/$name.out" 2>"$work/$name.err" &
  runner=$!
  eventually grep -q '^http://' "$work/$name.out"
}

# start_proxy [ARGUMENT...]: as an engine does, by the image's entry point and command.
start_proxy() {
  local entry_point command=("$@")
  mapfile -t entry_point < <(config '.Entrypoint[]')
  (($#)) || mapfile -t command < <(config '.Cmd[]')
  start proxy "${entry_point[@]}" "${command[@]}"
}

stop_proxy() {
  kill -TERM "$(cat "$root/data/proxy.pid")"
  wait "$runner" || fail "SIGTERM did not give exit 0"
}

health() {
  local test
  mapfile -t test < <(config '.Healthcheck.Test[1:][]')
  if inside "${options[@]}" box -- "${test[@]}" 2>"$work/health"; then
    echo healthy
  else
    echo "unhealthy: $(cat "$work/health")"
  fi
}

check_defaults() {
  options=()
  expect "entry point and command" "$(config '.Entrypoint + .Cmd | join(" ")')" "sse-chaos serve"
  expect "no build tools or sources" \
    "$(inside box -- sh -c 'ls -d /source /opt/sse-chaos/bin/pip 2>/dev/null || true')" ""
  expect "unhealthy before it starts" "$(health)" "unhealthy: no answer from 127.0.0.1:8080*"
  start_proxy
  expect "runs as user 10001" "$(stat -c %u:%g "/proc/$(cat "$root/data/proxy.pid")")" 10001:10001
  expect "listens on 0.0.0.0:8080" "$(ss -Hltn 'sport = 8080')" "* 0.0.0.0:8080 *"
  expect "healthy" "$(health)" healthy
  stop_proxy
  expect "unhealthy after SIGTERM" "$(health)" "unhealthy*"
}

check_ports() {
  options=(--env SSE_CHAOS_PORT=9000)
  start_proxy
  expect "SSE_CHAOS_PORT moves the proxy" "$(status http://127.0.0.1:9000/__chaos/scopes)" 200
  expect "healthy with SSE_CHAOS_PORT" "$(health)" healthy
  stop_proxy

  start_proxy serve --host 127.0.0.2 --port=9001
  expect "healthy with --host and --port, which beat the variables" "$(health)" healthy
  stop_proxy

  options=(--env SSE_CHAOS_CONTROL_PORT=9002 --env SSE_CHAOS_TOKEN=secret)
  start_proxy
  expect "SSE_CHAOS_TOKEN guards the API" "$(status http://127.0.0.1:9002/__chaos/scopes)" 403
  expect "the token opens it" \
    "$(status -H 'Authorization: Bearer secret' http://127.0.0.1:9002/__chaos/scopes)" 200
  expect "healthy with SSE_CHAOS_CONTROL_PORT and SSE_CHAOS_TOKEN" "$(health)" healthy
  stop_proxy

  options=()
  start_proxy serve --control-port 9003 --token secret
  expect "--control-port moves the API" "$(status http://127.0.0.1:8080/__chaos/health)" 404
  expect "healthy with --control-port and --token" "$(health)" healthy
  stop_proxy
}

check_streams() {
  mkdir -m 755 "$work/profiles"
  echo 'rules: [{name: mounted, fault: drop, onNth: 2}]' >"$work/profiles/mine.yaml"
  chmod 644 "$work/profiles/mine.yaml"
  options=(
    --volume "$work/profiles:/profiles:ro"
    --env SSE_CHAOS_PROFILE=/profiles/mine.yaml
    --env SSE_CHAOS_UPSTREAM=http://localhost:3000
    --env SSE_CHAOS_SEED=7
    --env SSE_CHAOS_LOG_FILE=chaos.jsonl
  )
  local stream=http://127.0.0.1:8080/chat/stream
  start_proxy
  local proxy=$runner
  # Under Kubernetes, nothing but this variable says that it is in a container.
  expect "it knows where it is" "$(inside box -- printenv SSE_CHAOS_IN_CONTAINER)" 1
  expect "the 502 explains localhost" "$(get "$stream")" "*localhost is the container itself*"
  expect "SSE_CHAOS_SEED" "$(get http://127.0.0.1:8080/__chaos/profile | jq .seed)" 7

  start app python -m sse_chaos.demo --host 0.0.0.0 --port 3000
  runner=$proxy
  expect "the mounted profile drops event 2" \
    "$(get "$stream" | ids)" "1 3 4 *"
  stop_proxy
  expect "the log file is in /data" "$(jq -r .rule "$root/data/chaos.jsonl")" mounted

  options=(--env SSE_CHAOS_UPSTREAM=http://localhost:3000 --env SSE_CHAOS_PROFILE=early-end)
  start_proxy
  get "$stream" >/dev/null
  expect "a ready profile by name" \
    "$(get http://127.0.0.1:8080/__chaos/log | jq -r '.entries[].type')" sse:close
  stop_proxy
}

# Needs the app that check_streams has started.
check_origins() {
  options=(
    --env SSE_CHAOS_UPSTREAM=http://localhost:3000
    --env SSE_CHAOS_INTERCEPT=app.test=http://localhost:3000
    --env SSE_CHAOS_CA_DIR=/data/ca
    --env SSE_CHAOS_SCOPE_PORTS=8100-8100
    --env SSE_CHAOS_RECORD_HAR=saved.har
  )
  local api=http://127.0.0.1:8080/__chaos ca=$root/data/ca/ca.pem
  local forward=(--noproxy '' --proxy http://mine:any@127.0.0.1:8080 --cacert "$ca")
  start_proxy
  expect "SSE_CHAOS_CA_DIR keeps the CA" "$(get $api/ca.pem)" "$(cat "$ca")"
  expect "only its owner reads the key" "$(stat -c %u:%a "$root/data/ca/ca-key.pem")" 10001:600
  expect "HTTP/2 over TLS" "$(get --cacert "$ca" --output /dev/null --write-out '%{http_version}' \
    https://127.0.0.1:8080/chat)" 2
  get --fail --output /dev/null --request PUT --header 'Content-Type: application/json' \
    --data '{"rules": [{"fault": "drop", "onNth": 2}]}' "$api/profile?scope=mine"
  expect "forward mode applies the user's scope" \
    "$(get "${forward[@]}" https://app.test/chat/stream | ids)" "1 3 4 *"
  expect "the audit agrees" "$(get "$api/audit?scope=mine" | jq .ok)" true
  expect "a host that is not named is refused" \
    "$(status "${forward[@]}" http://other.test/)" 403
  expect "SSE_CHAOS_SCOPE_PORTS" \
    "$(get --request POST "$api/origin?scope=mine" | jq -r .origin)" http://127.0.0.1:8100
  expect "the scope's port is open to the network" "$(ss -Hltn 'sport = 8100')" "* 0.0.0.0:8100 *"
  expect "and has its faults" "$(get http://127.0.0.1:8100/chat/stream | ids)" "1 3 4 *"
  stop_proxy
  expect "the HAR is in /data" \
    "$(jq -r '.log.entries[].request.url' "$root/data/saved.har")" "*/chat/stream*"
}

if [[ ${1-} == --in-namespaces ]]; then
  work=$2
  ip link set lo up
  root=$(store mount box)
  check_defaults
  check_ports
  check_streams
  check_origins
  echo "The image adds $(du -sm "$root/opt/sse-chaos" | cut -f 1) MiB to its base."
  exit
fi

((EUID == 0)) || fail "run this as root: debootstrap and buildah's chroot need it"
for program in buildah debootstrap curl jq ip ss unshare; do
  command -v "$program" >/dev/null ||
    fail "$program is missing: apt-get install buildah debootstrap curl jq iproute2 util-linux"
done
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
chmod 755 "$work"
make_base
echo "Building the image"
build
# With process ids of its own too, whatever is still running ends with the check.
unshare --net --pid --mount-proc --kill-child "$script" --in-namespaces "$work"
