#!/usr/bin/env bash
# A server loads a plugin, trains a policy, evaluates it, and steers a control loop over gRPC.
# The argument is the folder that `make build` fills.
set -euo pipefail

build=$1
PATH=$build:$build/examples:$PATH
store=$(mktemp -d)
server=

clean_up() {
    if [ -n "$server" ] && kill "$server" 2>/dev/null; then wait "$server" || true; fi
    rm -rf "$store"
}
trap clean_up EXIT

announce() {
    printf '\n# %s\n$ %s\n' "$1" "${*:2}"
}

step() {
    announce "$@"
    "${@:2}"
}

serve=(costate serve --listen 127.0.0.1:0 --store "$store" --plugins "$build/plugins")
announce "Start a server on a free port, with a folder of dynamic libraries." "${serve[@]}"
coproc RUST_LOG=warn exec "${serve[@]}"
server=$COPROC_PID
read -r greeting <&"${COPROC[0]}"
echo "$greeting"
address=${greeting##* }

step "Each library is a model." costate models --server "$address"
step "Train a policy that keeps an unstable plant from running away, and evaluate it." \
    costate solve lq --set dim=1 --server "$address"
step "Evaluate it from another state and date." \
    costate evaluate lq:1 --step 10 --state 0.5 --server "$address"
step "Ask for one decision." costate act lq:1 --step 0 --state 1 --server "$address"
step "Steer a simulated plant, with one call to Act per step." control_loop "$address" lq:1
