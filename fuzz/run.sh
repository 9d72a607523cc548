#!/usr/bin/env bash
# Usage: run.sh FUZZER FOLDER SECONDS READER...
#
# Fuzzes each reader in turn, and fails at the first panic, hang or runaway allocation. FOLDER keeps
# each reader's corpus from run to run, and the input that failed. To repeat that input:
#   COSTATE_FUZZ=READER FUZZER FILE
set -euo pipefail

fuzzer=$1 folder=$2 seconds=$3
export LD_LIBRARY_PATH=$LIBTORCH/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

for reader in "${@:4}"; do
  mkdir -p "$folder/$reader"
  echo "Fuzzing the $reader reader for $seconds s, with its log in $folder/$reader.log"
  COSTATE_FUZZ=$reader COSTATE_FUZZ_SEEDS=$folder/$reader "$fuzzer" "$folder/$reader" \
    -max_total_time="$seconds" -max_len=32768 -timeout=10 -rss_limit_mb=2048 -malloc_limit_mb=512 \
    -artifact_prefix="$folder/$reader-" 2> "$folder/$reader.log" ||
    { tail -n 30 "$folder/$reader.log"; exit 1; }
  grep -E 'DONE|^Done' "$folder/$reader.log"
done
