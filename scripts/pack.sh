#!/usr/bin/env bash
# Packs the stripped `tegula` and `tegula-backend` into an archive, for a machine that has a GPU but no Rust or MLIR.
set -euo pipefail
readonly archive=${1:?usage: scripts/pack.sh ARCHIVE}
readonly binaries=${TEGULA_BIN:-${CARGO_TARGET_DIR:-target}/release}

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
for program in tegula tegula-backend; do
    strip -o "$folder/$program" "$binaries/$program"
done
# Python has xz built in, and is what unpacks it.
(cd "$folder" && python3 -m tarfile --create pack.tar.xz tegula tegula-backend)
mkdir -p "$(dirname "$archive")"
mv "$folder/pack.tar.xz" "$archive"
du -h "$archive"
