#!/usr/bin/env bash
# Mirrors a small SQLite shop to a local receiver, edits it, and shows that only the edits are sent.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh demo/packages
if [ -z "${DEMO_RECEIVER-}" ]; then
    echo "Building Spillway..."
    scripts/build.sh build spillway demo-receiver
fi
spillway=$(realpath "${SPILLWAY:-build/spillway}")
receiver=$(realpath "${DEMO_RECEIVER:-build/demo-receiver}")
dir=${DEMO_DIR:-build/demo}

mkdir -p "$dir"
rm -rf "$dir/shop.db" "$dir/.spillway"
cp demo/model.yaml "$dir"
sqlite3 "$dir/shop.db" <demo/shop.sql

# The receiver prints to our stdout, and ends with this script, which holds its stdin.
exec 3>&1
coproc "$receiver" 2>&1 >&3
read -r DEMO_API <&"${COPROC[0]}"
export DEMO_API

run_sync() {
    printf '\n== %s\n$ spillway run %s\n' "$1" "$dir/model.yaml"
    "$spillway" run "$dir/model.yaml" 2>&1
}

printf '\n== The model. A receiver at %s prints what it is sent.\n' "$DEMO_API"
cat demo/model.yaml
run_sync "The first run sends every customer."
printf '\n== The shop changes.\n'
cat demo/edits.sql
sqlite3 "$dir/shop.db" <demo/edits.sql
run_sync "The second run sends only those changes."
run_sync "The third has nothing to send."
printf '\nTo look around: %s history %s\n' "${SPILLWAY:-build/spillway}" "$dir/model.yaml"
