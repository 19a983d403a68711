#!/usr/bin/env bash
# Fuzzes one target for so many seconds. Anything after those goes to libFuzzer.
set -eu
target=${1:?usage: fuzz/run.sh TARGET [SECONDS [FLAG...]]}
seconds=${2:-300}
shift $(($# < 2 ? 1 : 2))
cd "$(dirname "$0")"
test -d corpus || python3 seed.py
exec cargo fuzz run --dev --sanitizer none "$target" -- -max_total_time="$seconds" \
    -max_len=8192 -timeout=10 -rss_limit_mb=2048 -print_final_stats=1 "$@"
