#!/usr/bin/env bash
# usage: tool_test.sh DIRECTORY [KEPT_STORE]
# Runs the host examples and the duraq command from that directory.
set -euo pipefail
PATH=$(cd "$1" && pwd):$PATH
kept_store=${2:+$(realpath "$2")}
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

# lacks TEXT COMMAND...
lacks() {
    local output
    output=$("${@:2}")
    [[ $output != *"$1"* ]] && return
    printf '%s\nshould not have printed "%s":\n%s\n' "${*:2}" "$1" "$output"
    exit 1
}

expect 0 "is durable" publish_host
expect 0 "received 22.5" publish_host
expect 0 "is durable" own_logic_host
store=own_logic_host.db

expect 0 "Exit codes" duraq --help
expect 0 "duraq $(sed -n 's/^project(duraq VERSION \([0-9.]*\) .*/\1/p' "$released/../../CMakeLists.txt")" duraq --version
expect 0 "-bit program with LMDB " duraq --version
expect 2 "is not a command" duraq inform "$store"
expect 2 "dump takes STORE" duraq dump
expect 2 "dump takes STORE" duraq dump "$store" subscription
expect 2 "goes without" duraq info "$store" --json --prometheus
expect 1 "holds no store" duraq info typo.db
expect 0 'user_name "historian"' duraq info "$store"
expect 0 '{"queue":"1/1","kind":"data","type":"float64","values":3,' duraq info "$store" --json
expect 0 "Z,0x00000000,false,22.5" duraq dump "$store" 1/1
expect 0 '"after_gap":false,"value":21.5}' duraq dump --json "$store" 1/1
expect 0 "$store\"} 3" grep '^duraq_backlog_values{store=' <(duraq info "./$store" --prometheus)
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
cp "$released/kept-0.2/store.archive" users.archive
expect 0 "" duraq import users.archive users.db
expect 1 "queues are called 'ns=1;s=Plant'; name one, such as: 1/2 2/4 3/6" duraq dump users.db "ns=1;s=Plant"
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

[[ -n $kept_store ]] || exit 0

# The server of this store was killed while "urn:scada" was connected.
"$kept_store" crowd kept.db
store=kept.db.killed
expect 0 "Kept users have lost: 0 values by overflow, 4 by expiry, 0 by refusal" duraq info "$store"
expect 0 "Kept users: 3" duraq info "$store"
expect 0 "Recordings: 28; the 20 nearest to a loss follow" duraq info "$store"
expect 0 $'name\n        8/57 data              90        100  90.0%' duraq info "$store"
expect 0 'away               0 behind: "urn:scada", last seen 2026-01-01T12:00:01Z, expires in 0d 10:00:00' duraq info "$store"
expect 0 'spare              9 behind: "urn:old", last seen 2026-01-01T11:00:01Z, expires in 0d 09:00:00' duraq info "$store"
expect 0 'away               2 behind: "urn:\x1b[2J' duraq info "$store"
expect 0 "and 2 more readers" duraq info "$store"
expect 0 'reader          3 behind: "cloud\x1b"' duraq info "$store"
expect 0 'reader          1 behind: "archive", missed 2' duraq info "$store"
lacks Tag24 duraq info "$store"
expect 0 Tag24 duraq info "$store" --all
lacks "more readers" duraq info "$store" --all
expect 0 'expired            0 behind: "urn:gone", last seen 2026-01-01T00:00:01Z' duraq info "$store" --all
expect 0 '{"queue":"2/6","subscription":2,"name":"Speed","values":2,"capacity":100,' duraq info "$store" --json
expect 0 '"application_uri":"urn:old","state":"spare","behind":9,' duraq info "$store" --json
expect 0 '"readers":[{"name":"cloud\u001b","behind":3,"missed":0},' duraq info "$store" --json
expect 0 '"kept_lost_values":{"overflow":0,"expiry":4,"refusal":0}' duraq info "$store" --json
lacks '"state":"connected"' duraq info "$store" --json
expect 0 'duraq_kept_lost_values_total{cause="expiry",store="'"$(pwd -P)/$store"'"} 4' duraq info "$store" --prometheus
for form in --all --json --prometheus; do lacks $'\e' duraq info "$store" "$form"; done
expect 0 "intact" duraq verify "$store"
expect 0 "Z,0x00000000,false,9" duraq dump "$store" 2/6
expect 0 "$(duraq dump "$store" 2/6)" duraq dump "$store" Speed
expect 2 "only with its subscription" duraq drop "$store" queue Speed
expect 0 "\"directory_bytes\":$(du --block-size=1 --total "$store"/* | awk 'END { print $1 }')}" duraq info "$store" --json
expect 0 "its 9 values" duraq drop "$store" subscription 2 <<<yes
expect 0 "Recordings: 26" duraq info "$store"
expect 0 "intact" duraq verify "$store"

# This one runs until it gets a line.
coproc server { "$kept_store" connected running.db wait; }
server_id=$!
read -r _ <&"${server[0]}"
expect 0 'connected          0 behind: "urn:historian"' duraq info running.db
expect 0 'duraq_kept_away_readers{subscription="2",owner="alice",store="'"$(pwd -P)"'/running.db"} 0' duraq info running.db --prometheus
echo >&"${server[1]}"
wait "$server_id"
