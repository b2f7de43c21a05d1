#!/usr/bin/env bash
# Compiles the C++ blocks of README.md and docs/*.md, by the rules in extract.awk.
# Usage: compile_blocks.sh ROOT GIVEN LEFT_OUT COMPILER [OPTION...]
set -euo pipefail
extract=$(realpath "$(dirname "$0")/extract.awk")
cd "$1"

status=0
unit=$(awk -v given="$2" -v left_out="$3" -f "$extract" README.md docs/*.md) || status=$?
[[ $status == 0 || ($status == 77 && ${CI:-} != true) ]] || exit 1

# An excerpt may make what it does not use, and a renamed main lacks its return.
"${@:4}" -std=c++20 -fsyntax-only -Wall -Wextra -Wpedantic -Werror -Wno-unused-variable -Wno-unused-but-set-variable \
    -Wno-return-type -x c++ - <<<"$unit" || exit 1
exit $status
