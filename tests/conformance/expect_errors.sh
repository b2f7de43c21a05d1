#!/usr/bin/env bash
# Checks that each `// error: TEXT` in FILE is part of one of the compiler's errors, and that there are no others.
# Each `// note: TEXT` must be part of one of its notes.
# Usage: expect_errors.sh FILE COMPILER [OPTION...]
set -euo pipefail
file=$1

mapfile -t expected < <(sed -n 's|^ *// error: ||p' "$file")
output=$(LC_ALL=C "${@:2}" -fsyntax-only -fdiagnostics-color=never "$file" 2>&1) || true
errors=$(grep -E '^[^ ].*: (fatal )?error: ' <<<"$output") || true
# GCC 16 nests its notes as lists.
notes=$(grep -E ': note: |^ *• ' <<<"$output") || true

fail() {
    printf '%s\n%s: %s\n' "$output" "$file" "$1" >&2
    exit 1
}

for text in "${expected[@]}"; do
    grep -qF -- "$text" <<<"$errors" || fail "no error says '$text'"
done
while read -r text; do
    grep -qF -- "$text" <<<"$notes" || fail "no note says '$text'"
done < <(sed -n 's|^ *// note: ||p' "$file")
count=$(wc -l <<<"$errors")
((count == ${#expected[@]})) || fail "$count errors in place of ${#expected[@]}"
echo "$count misfits, and one error for each"
