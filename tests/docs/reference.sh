#!/usr/bin/env bash
# Checks that docs/reference.md has each header for users, option, error code and limit, and that each link in the manual
# leads somewhere. It relies on clang-format's layout.
set -euo pipefail
cd "$(dirname "$0")/../.."
status=0

complain() {
    echo "$*" >&2
    status=1
}

# require WHAT NAME...
require() {
    local name
    (($# > 1)) || complain "no $1 was found in the headers"
    for name in "${@:2}"; do
        grep -qE "\`<?$name>?\`" docs/reference.md || complain "docs/reference.md lacks the $1 $name"
    done
}

# members TYPE HEADER: of a struct or an enumeration.
members() {
    sed -n "/^\(struct\|enum class\) $1 /,/^};/p" "include/duraq/$2" |
        sed -nE '/^    [a-z]/ { /^    friend/d; s| *//.*||; s/( = .*|\{.*\};|[;,])$//; s/.* //; p }'
}

headers=$(find include/duraq -regex '.*\.h\(pp\)?' -not -regex '.*/\(detail\|seam\)/.*' | sed 's|^include/||')
included=$(grep -rhoP '^#include <\Kduraq/[^>]*' include --include='*.hpp')
# shellcheck disable=SC2046 # Each word is a name.
{
    require header $(grep -vxF "$included" <<<"$headers")
    require option $(members store_options core/store_options.hpp) $(members queue_options core/queue_options.hpp)
    require option $(members lmdb_options storage/lmdb.hpp) $(members options open62541/options.hpp)
    require option $(members mirror_options failover/mirror_options.hpp) $(members redis_options storage/redis_options.hpp)
    require 'error code' $(members errc core/error.hpp)
    require limit $(grep -oP '\bmax_\w+' include/duraq/core/limits.hpp)
}

for page in README.md CHANGELOG.md docs/*.md; do
    while IFS='#' read -r file anchor; do
        target=$page
        [[ -z $file ]] || target=$(dirname "$page")/$file
        if [[ ! -e $target ]]; then
            complain "$page links to $file, which does not exist"
        elif [[ $anchor ]] && ! grep -qx -- "$anchor" <(sed -nE '/^#+ /{s/^#+ //; s/[^A-Za-z0-9_ -]//g; s/ /-/g; s/.*/\L&/p}' "$target"); then
            complain "$page links to $file#$anchor, which is no heading"
        fi
    done < <(grep -oP '\]\(\K[^) ]+(?=\))' "$page")
done
exit $status
