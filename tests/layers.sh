#!/usr/bin/env bash
# Checks that the headers depend on each other one way, and on nothing optional. Usage: layers.sh [COMPILER]
set -euo pipefail
cd "$(dirname "$0")/../include/duraq"

# A part is a folder with the header of its name. It may include itself, and the parts on the lines above its own.
layers=(
    core
    "storage serializer staging"
    detail/format
    "detail/stored detail/queue_view"
    "detail/engine policies"
    queue
    "format store"
    "queue_factory compiled"
    duraq
    subscription
    subscriptions
    "publish maintenance"
    failover
    open62541
    "conformance benchmark"
)
declare -A depth
for index in "${!layers[@]}"; do
    for part in ${layers[index]}; do depth[$part]=$index; done
done

status=0
complain() {
    echo "layers: $*" >&2
    status=1
}

# part_of PATH VARIABLE
part_of() {
    [[ $1 =~ ^detail/[a-z_]+ && -v depth[${BASH_REMATCH[0]}] ]] || [[ $1 =~ ^[^/.]+ ]]
    printf -v "$2" %s "${BASH_REMATCH[0]}"
}

for entry in * detail/*; do
    [[ $entry == detail || -v depth[${entry%%.*}] ]] || complain "$entry has no layer; add it to $0"
done
((status == 0)) || exit 1

from='' to=''
while IFS=: read -r file line; do
    target=${line#*<duraq/}
    part_of "$file" from
    part_of "$target" to
    [[ $from == "$to" ]] || ((depth[$to] < depth[$from])) || complain "$file must not include ${target%%>*}"
done < <(grep -r '^# *include <duraq/' -- *)

while read -r line; do
    complain "$line: name it as <duraq/...>"
done < <(grep -r '^# *include "' -- *)

# forbid WHY PATTERN ALLOWED_PATHS
forbid() {
    local line
    while read -r line; do complain "$line: $1"; done < <(grep -rnP "$2" -- * | grep -vP "^($3)")
}

forbid "the operating system belongs in core/detail/platform/" \
    '^# *include <((sys|linux|netinet|arpa)/|(unistd|fcntl|poll|pthread|signal|netdb|dirent|cxxabi|windows)\.h|csignal)|\b(errno|timeval|(ssize|off|mode|pid)_t|st_[a-z]+)\b|[ (=!]::[a-z_0-9]+\(' \
    core/detail/platform/
forbid "what only some compilers or processors have belongs in core/detail/platform/" \
    'gnu::|__builtin|__asm|__attribute|no_unique_address|__(GNUC|clang|x86_64|aarch64)__|_WIN32' 'core/detail/platform/|open62541/seam/'
forbid "the only way into the engine is detail/engine.hpp" \
    '<duraq/detail/engine/|\b(engine_core|store_state|queue_(record|state|editor|writer|reader)|committer|catalog)\b' \
    'detail/engine[/.]|detail/queue_view.hpp:\d+: +friend|[^:]*:\d+: *//'
while read -r line; do
    complain "$line: the engine knows nothing above it"
done < <(grep -rniE 'mirror|subscription|encrypt|promot' detail/engine detail/engine.hpp)
forbid "include the header that selects the port" 'platform/(posix|windows)/' 'core/detail/platform/windows/'

# The preprocessor knows what comes in through others' headers too.
used=$(printf '#include <duraq/%s.hpp>\n' duraq subscriptions publish maintenance |
    "${1:-c++}" -std=c++20 -I.. -x c++ -M -MG - | tr ' ' '\n')
! printf '#include <duraq/%s.hpp>\n' duraq subscriptions publish | "${1:-c++}" -std=c++20 -I.. -x c++ -M -MG - |
    grep -q 'platform/process.hpp' || complain "only maintenance may fork"
grep -q 'duraq/store.hpp$' <<<"$used" || complain "the compiler did not list the headers"
while read -r file; do
    complain "the core pulls in $file"
done < <(grep -E '(^|/)(boost|hiredis|sodium|open62541)[/.]' <<<"$used")
! echo '#include <duraq/duraq.hpp>' | "${1:-c++}" -std=c++20 -DDURAQ_COMPILED -I.. -x c++ -M -MG - |
    grep -E 'detail/engine/|platform/posix|lmdb\.h( |$)' || complain "with DURAQ_COMPILED, a program must not see those headers"

exit $status
