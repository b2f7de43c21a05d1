#!/usr/bin/env bash
# Checks that docs/reference.md has each public header, and each name that the public headers declare outside `detail`
# and `private:`, unless docs/functions.md has it. It relies on clang-format's layout, and does not check under which
# heading a name stands.
set -euo pipefail
cd "$(dirname "$0")/../.."

# shellcheck disable=SC2016 # It is awk's program.
declared='
    /^namespace (duraq::)?detail/ { hidden = 1; has_bodies = 0; next }
    # A namespace of one declaration ends without a comment.
    hidden && (/^} \/\/ namespace (duraq::)?detail$/ || (/^}$/ && !has_bodies)) { hidden = 0 }
    hidden { has_bodies += /{$/; next }
    END { if (hidden) { print FILENAME ": the end of namespace detail was not found" > "/dev/stderr"; exit 1 } }
    /^private:|^struct fmt::/ { private = 1 }
    /^(public:|};)/ { private = 0 }
    { sub(/ *\/\/.*/, ""); gsub(/\[\[[a-z_:]+\]\] /, "") }
    /^(class|struct|enum class) / { in_type = $0 !~ /;$/ }
    /^};/ { in_type = 0 }
    /^class / { private = in_type }
    /^enum class .*{/ { sub(/ : [^{]*/, ""); gsub(/^enum class|[^a-z0-9_]+/, "\n"); print; next }
    private || /^ *(template|friend|static_assert|requires|namespace|#)/ || /operator/ { next }
    /^[a-z]/ || (in_type && /^    [a-z]/) {
        # What is declared is the last word before the first of these, once template arguments are gone.
        while (gsub(/<[^<>]*>/, "")) {}
        sub(/ ?([({=;,]| : ).*/, "")
        sub(/.*[ &*:~]/, "")
        print
    }'

headers=$(find include/duraq -name '*.hpp' -not -regex '.*/\(detail\|seam\)/.*')
names=$(xargs -n1 awk "$declared" <<<"$headers" | grep . | sort -u)
grep -qx commit_interval <<<"$names" || { echo "the headers' names were not found" >&2; exit 1; }
# The C API: its macros, types, functions and members.
c_names=$(sed 's| *//.*||' include/duraq/open62541.h |
    grep -oP '^#define \K\w+|\bduraq_\w+|^    [^(]*\(\*\K\w+|^    \w[^(]* \K\w+(?=;)' | sort -u)
[[ $c_names == *keep_users*on_synced* ]] || { echo "the C API's names were not found" >&2; exit 1; }
# The headers that no other includes are those for users.
included=$(grep -rhoP '^#include <\Kduraq/[^>]*' include)
roots=$(grep -vxF "$included" <<<"${headers//include\//}")

# shellcheck disable=SC2016 # The backquotes are Markdown.
code=$(grep -o '`[^`]*`' docs/reference.md && grep '^### ' docs/functions.md)
status=0
for name in $roots $names; do
    grep -qwF -- "$name" <<<"$code" && continue
    echo "docs/reference.md lacks $name" >&2
    status=1
done
# shellcheck disable=SC2016 # The backquotes are Markdown.
c_code=$(sed -n '/^## open62541 from C/,/^## /p' docs/reference.md | grep -o '`[^`]*`')
for name in duraq/open62541.h $c_names; do
    grep -qwF -- "$name" <<<"$c_code" && continue
    echo "the section on C in docs/reference.md lacks $name" >&2
    status=1
done
echo "$(wc -w <<<"$names $c_names") names"
exit $status
