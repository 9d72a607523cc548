#!/usr/bin/env bash
# A RUSTC_WORKSPACE_WRAPPER that gives the workspace's own crates libFuzzer's coverage counters and
# overflow checks. It needs only stable Rust, and the dependencies of a release build serve as they are.
set -euo pipefail

if [[ ${CARGO_CRATE_NAME:-build_script} == build_script* ]]; then
  exec "$@"
fi
exec "$@" -C opt-level=1 -C overflow-checks=on -C passes=sancov-module \
  -C llvm-args=-sanitizer-coverage-level=3 \
  -C llvm-args=-sanitizer-coverage-inline-8bit-counters \
  -C llvm-args=-sanitizer-coverage-pc-table \
  -C llvm-args=-sanitizer-coverage-trace-compares
