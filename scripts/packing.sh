# Sourced by the scripts that make archives, with the archive's path. It goes to the checkout, and
# makes a $scratch folder that lasts until the script ends.
set -euo pipefail

archive=$(realpath --canonicalize-missing "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
rm -f "$archive"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Builds with these arguments, and prints the path of each executable and plugin. The binary has one
# path with libtorch or without, so build without it first, and leave the one that `make build` gives.
build() {
    cargo build --release --locked --message-format json-render-diagnostics "$@" | python3 -c '
import json, sys
for message in map(json.loads, sys.stdin):
    if message.get("executable"):
        print(message["executable"])
    elif "filenames" in message and message["target"]["kind"] == ["example"]:
        print(message["filenames"][0])'
}

# pack FOLDER [BYTES]: makes the archive from a folder in $scratch, unless it would reach that size.
pack() {
    tar --create --gzip --file "$scratch/archive" --directory "$scratch" \
        --owner 0 --group 0 --numeric-owner --mode go+rX,go-w "$(basename "$1")"
    local bytes
    bytes=$(stat --format %s "$scratch/archive")
    if (($# > 1)) && ((bytes >= $2)); then
        echo "error: the archive has $bytes bytes, and must have under $2" >&2
        exit 1
    fi
    install -D --mode 644 "$scratch/archive" "$archive"
    echo "$archive: $((bytes / 1000000)) MB"
}
