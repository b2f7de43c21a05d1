#!/usr/bin/env bash
# Runs the host examples and the duraq command from the directory given.
set -euo pipefail
PATH=$(cd "$1" && pwd):$PATH
released=$(cd "$(dirname "$0")/../release" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# expect EXIT_CODE TEXT COMMAND...
expect() {
    local code=0 output
    output=$("${@:3}" 2>&1) || code=$?
    [[ $code == "$1" && $output == *"$2"* ]] && return
    printf '%s\nexited with %s; expected %s and "%s", and got:\n%s\n' "${*:3}" "$code" "$1" "$2" "$output"
    exit 1
}

expect 0 "is durable" publish_host
expect 0 "received 22.5" publish_host
expect 0 "is durable" own_logic_host
store=own_logic_host.db

expect 0 "Exit codes" duraq --help
expect 2 "is not a command" duraq inform "$store"
expect 2 "dump takes STORE" duraq dump
expect 2 "dump takes STORE" duraq dump "$store" subscription
expect 2 "goes without" duraq info "$store" --json --prometheus
expect 1 "holds no store" duraq info typo.db
expect 0 'user_name "historian"' duraq info "$store"
expect 0 '{"queue":"1/1","kind":"data","type":"float64","values":3,' duraq info "$store" --json
expect 0 "Z,0x00000000,false,22.5" duraq dump "$store" 1/1
expect 0 '"after_gap":false,"value":21.5}' duraq dump --json "$store" 1/1
expect 0 "duraq_backlog_values 3" duraq info "$store" --prometheus
expect 0 "queue,name,source_time" duraq dump "$store" subscription 1
expect 1 "has no subscription 9" duraq dump "$store" subscription 9
expect 1 "has no queue 1/9" duraq dump "$store" 1/9
expect 2 "has no --yes" duraq compact "$store" --yes
expect 1 "there is no directory" duraq export "$store" typo/backup
expect 0 "intact" duraq verify "$store"
# Windows has another kind of lock.
command -v duraq.exe >/dev/null || expect 4 "already open" flock "$store" duraq compact "$store"
expect 0 "bytes" duraq compact "$store"
expect 0 "" duraq export "$store" backup

expect 1 "has no queue 9" duraq drop "$store" queue 9 </dev/null
expect 2 "only with its subscription" duraq drop "$store" queue 1/1
cp "$released/format-2/additions.archive" .
expect 0 "" duraq import additions.archive named.db
expect 0 "its 3 values" duraq drop named.db queue late <<<yes
expect 2 "nor the name of a queue" duraq drop named.db queue late
expect 1 "nothing was erased" duraq drop "$store" subscription 1 <<<no
expect 0 "its 3 values" duraq drop "$store" subscription 1 <<<yes
expect 1 "has no subscription 1" duraq drop "$store" subscription 1 --yes

mv "$store" emptied.db
expect 0 "" duraq import backup "$store"
expect 0 "" duraq import backup "Größe 温度 🏭"
expect 0 "data.mdb" ls "Größe 温度 🏭"
expect 1 "'склад' holds no store" duraq info склад
expect 0 "everything was copied" duraq salvage "$store" salvaged.db
expect 0 "received 22.5" own_logic_host
truncate --size 9000 salvaged.db/data.mdb
expect 3 "truncated" duraq verify salvaged.db
expect 3 "nothing could be copied" duraq salvage salvaged.db again.db
