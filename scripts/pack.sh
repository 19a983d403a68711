#!/usr/bin/env bash
# Packs the stripped programs and Python's native module, for a machine that has a GPU but no Rust or MLIR.
set -euo pipefail
readonly archive=${1:?usage: scripts/pack.sh ARCHIVE}
readonly binaries=${TEGULA_BIN:-${CARGO_TARGET_DIR:-target}/release}
readonly files=(tegula tegula-backend libtegula_python.so)

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
for file in "${files[@]}"; do
    strip -o "$folder/$file" "$binaries/$file"
done
# Python has xz built in, and is what unpacks it.
(cd "$folder" && python3 -m tarfile --create pack.tar.xz "${files[@]}")
mkdir -p "$(dirname "$archive")"
mv "$folder/pack.tar.xz" "$archive"
du -h "$archive"
