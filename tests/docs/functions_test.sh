#!/usr/bin/env bash
# Checks docs/functions.md, and then that the check notices each kind of change to a header.
set -euo pipefail
cd "$(dirname "$0")/../.."
tests/install/need doxygen python3
tests/docs/functions.py

copy=$(mktemp -d)
trap 'rm -r "$copy"' EXIT

# noticed TEXT SED_SCRIPT HEADER
noticed() {
    local output
    cp --recursive --parents include docs/functions.md tests/docs/functions.toml "$copy"
    sed -i "$2" "$copy/include/duraq/$3"
    ! output=$(tests/docs/functions.py --root "$copy" 2>&1) && [[ $output == *"$1"* ]] && return
    printf 'expected "%s" after %s, but got\n%s\n' "$1" "$2" "$output" >&2
    exit 1
}

noticed '+void sync(int patience);' 's/void sync()/void sync(int patience)/' store.hpp
noticed 'state the effect of basic_store::rewind' 's/^public:/&\n    void rewind();/' store.hpp
noticed 'basic_store::sync is no public function' '/void sync()/d' store.hpp
noticed 'state the threads of duraq_rewind' 's|^const char\* duraq_last_error.*|&\n/// Rewinds.\nvoid duraq_rewind(void);|' open62541.h
