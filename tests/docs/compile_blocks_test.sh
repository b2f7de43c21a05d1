#!/usr/bin/env bash
# Checks that compile_blocks.sh lets no wrong block through. Usage: compile_blocks_test.sh COMPILER
# shellcheck disable=SC2016 # The backquotes are Markdown.
set -euo pipefail
compiler=$1
root=$(mktemp -d)
trap 'rm -r "$root"' EXIT
mkdir "$root/docs"
printf '```cpp\nint main() {}\n```\n' >"$root/README.md"
echo 'namespace page_new_page { int granted; }' >"$root/given.hpp"

# expect STATUS TEXT PAGE
expect() {
    local output status=0
    printf '%b\n' "$3" >"$root/docs/new-page.md"
    output=$("$(dirname "$0")/compile_blocks.sh" "$root" "$root/given.hpp" absent "$compiler" 2>&1) || status=$?
    [[ $status == "$1" && $output == *"$2"* ]] && return
    printf 'expected status %s and "%s" for\n%b\nbut got %s and\n%s\n' "$1" "$2" "$3" "$status" "$output" >&2
    exit 1
}

expect 0 '' '```cpp\nint main() {}\n```\n```sh\nls\n```\n```cpp\n#include <cstddef>\nstd::size_t size = granted;\n```'
expect 1 new-page.md:4: 'Text\n```cpp\n#include <cstddef>\nwrong();\n```'
expect 1 new-page.md:3: '```cpp\nint main() {\n    wrong();\n}\n```'
expect 1 new-page.md:3: '1. Text\n   ```cpp\n   wrong();\n   ```'
expect 1 new-page.md:2: '> ~~~cpp\n> wrong();\n> ~~~'
expect 1 new-page.md:5: '```cpp\nint earlier = 0;\n```\n```cpp\n++earlier;\n```'
expect 1 'mark this block' '```\nint number\n```'
expect 1 'mark this block' '```c++\nint number\n```'
expect 1 'does not end' '```cpp\nint number;'
expect 1 'looks like C++' '```text\nduraq::store store;\n```'
expect 1 'looks like C++' 'Text\n\n    store.sync();'
CI='' expect 77 'SKIPPED: docs/new-page.md:1' '```cpp\nabsent();\n```'
CI='' expect 1 new-page.md:5: '```cpp\nabsent();\n```\n```cpp\nwrong();\n```'
CI=true expect 1 SKIPPED '```cpp\nabsent();\n```'
