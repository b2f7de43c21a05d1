#!/usr/bin/env bash
# Checks that the headers depend on each other one way, and on nothing optional. Usage: layers.sh [COMPILER]
set -euo pipefail
cd "$(dirname "$0")/../include/duraq"

# A part is a folder with the header of its name. It may include itself, and the parts on the lines above its own.
layers=(
    core
    detail
    "storage serializer staging"
    "engine policies"
    queue
    "format store"
    queue_factory
    duraq
    subscription
    subscriptions
    "publish maintenance"
    failover
    open62541
    conformance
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

for entry in *; do
    [[ -v depth[${entry%.hpp}] ]] || complain "$entry has no layer; add it to $0"
done
((status == 0)) || exit 1

while IFS=: read -r file line; do
    target=${line#*<duraq/} from=${file%%[/.]*}
    to=${target%%[/.]*}
    [[ $from == "$to" ]] || ((depth[$to] < depth[$from])) || complain "$file must not include ${target%%>*}"
done < <(grep -r '^# *include <duraq/' -- *)

while read -r line; do
    complain "$line: name it as <duraq/...>"
done < <(grep -r '^# *include "' -- *)

while read -r line; do
    complain "$line: the operating system belongs in detail/os*.hpp"
done < <(grep -rE '^# *include <((sys|linux|netinet|arpa)/|(unistd|fcntl|poll|pthread|signal|netdb|dirent)\.h|csignal)' -- * |
    grep -v '^detail/os[^/]*\.hpp:')

# The preprocessor knows what comes in through others' headers too.
used=$(printf '#include <duraq/%s.hpp>\n' duraq subscriptions publish maintenance |
    "${1:-c++}" -std=c++20 -I.. -x c++ -M -MG - | tr ' ' '\n')
grep -q 'duraq/store.hpp$' <<<"$used" || complain "the compiler did not list the headers"
while read -r file; do
    complain "the core pulls in $file"
done < <(grep -E '(^|/)(boost|hiredis|sodium|open62541)[/.]' <<<"$used")

exit $status
