#!/usr/bin/env bash
# Builds and packs what checks Costate on a machine that has only a GPU's driver and PyTorch.
# Usage: gpu-bundle.sh ARCHIVE, with LIBTORCH set.
set -euo pipefail

source "$(dirname "$0")/packing.sh" "$1"
bundle=$scratch/costate-gpu
mkdir -p "$bundle"/{bin,plugins,benches/peers}

cpu_only=$(build --bin costate)
install --strip "$cpu_only" "$bundle/bin/costate-cpu"
build --features torch --bins --examples --test engines --test solver --bench step |
    while read -r file; do
        name=$(basename "$file")
        case $file in
            *.so) install --strip "$file" "$bundle/plugins" ;;
            */examples/*) ;;
            *) install --strip "$file" "$bundle/bin/${name%-*}" ;; # less Cargo's hash
        esac
    done

cp benches/*.py "$bundle/benches"
cp benches/peers/*.py "$bundle/benches/peers"
ln -s benches/gpu.py "$bundle/check"
pack "$bundle" 50000000
