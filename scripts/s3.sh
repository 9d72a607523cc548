#!/usr/bin/env bash
# Runs an S3 server for tests on loopback, with its data in the folder given and one bucket,
# `costate`. It prints the variables that reach it and then `ready`, and stops when its standard
# input closes. The server is SeaweedFS: `weed` on the PATH, or else the one that `make` installs.
set -euo pipefail

folder=$(realpath "$1")
weed=$(command -v weed || echo "$(dirname "$0")/../target/seaweedfs/bin/weed")
[ -x "$weed" ] || { echo "error: no SeaweedFS; \`make seaweedfs\` installs it" >&2; exit 1; }
export AWS_ACCESS_KEY_ID=costate AWS_SECRET_ACCESS_KEY=only-for-tests AWS_REGION=us-east-1

# It needs eight ports, and these lie below those that the kernel hands out.
port=$((20000 + RANDOM % 1500 * 8))
"$weed" -logdir="$folder" server -dir="$folder" -ip=127.0.0.1 -filer -s3 -s3.port.iceberg=0 \
    -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=32 \
    -master.port=$port -master.port.grpc=$((port + 1)) \
    -volume.port=$((port + 2)) -volume.port.grpc=$((port + 3)) \
    -filer.port=$((port + 4)) -filer.port.grpc=$((port + 5)) -filer.localSocket="$folder/filer" \
    -s3.port=$((port + 6)) -s3.port.grpc=$((port + 7)) -s3.localSocket="$folder/s3" \
    > "$folder/log" 2>&1 &
server=$!
disown
clean_up() {
    kill -KILL $server 2> /dev/null || true
    for grpc in 1 3 5 7; do rm -f /tmp/seaweedfs-*-grpc-$((port + grpc)).sock; done
}
trap clean_up EXIT
endpoint=http://127.0.0.1:$((port + 6))

put() {
    curl --silent --noproxy '*' --max-time 20 --output /dev/null --write-out '%{http_code}' \
        --aws-sigv4 "aws:amz:$AWS_REGION:s3" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --request PUT "$endpoint/$1" "${@:2}"
}

until put costate > /dev/null && [ "$(put costate/.started --data started)" = 200 ]; do
    if ((SECONDS > 120)) || ! kill -0 $server 2> /dev/null; then
        tail "$folder/log" >&2
        exit 1
    fi
    sleep 0.2
done
env | grep -E '^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|REGION)='
printf 'AWS_ENDPOINT_URL=%s\nready\n' "$endpoint"
cat > /dev/null
