#!/usr/bin/env bash
# Builds and packs Costate for machines that have no checkout.
# Usage: dist.sh FOLDER, with LIBTORCH set. It writes FOLDER/costate-VERSION-ARCH-linux.tar.gz.
set -euo pipefail

scripts=$(dirname "$0")
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$scripts/../Cargo.toml")
name=costate-$version-$(uname --machine)-linux
source "$scripts/packing.sh" "$1/$name.tar.gz"
root=$scratch/$name
mkdir -p "$root"/{bin,completions,notices/echarts}

cpu_only=$(build --bin costate)
install --strip "$cpu_only" "$root/bin/costate"
with_torch=$(build --bin costate --features torch)
install --strip "$with_torch" "$root/bin/costate-torch"

"$root/bin/costate" completions bash > "$root/completions/costate.bash"
"$root/bin/costate" completions zsh > "$root/completions/_costate"
"$root/bin/costate" completions fish > "$root/completions/costate.fish"
cp --recursive README.md docs proto scripts/libtorch.sh "$root"
cp --recursive --parents examples/data "$root"

cp vendor/echarts/{LICENSE*,NOTICE} "$root/notices/echarts"
python3 scripts/notices.py > "$root/notices/crates.txt"

pack "$root"
