#!/usr/bin/env bash
# usage: alerts_test.sh DURAQ KEPT_STORE PROMTOOL_DIRECTORY
# Tests the alert rules of docs/operations.md: on the series of alerts_test.yml, and on metrics that the library wrote.
set -euo pipefail
duraq=$(realpath "$1")
kept_store=$(realpath "$2")
PATH=$(realpath --canonicalize-missing "$3"):$PATH
here=$(cd "$(dirname "$0")" && pwd)
if ! command -v promtool >/dev/null; then
    echo "SKIPPED: it needs promtool"
    [[ ${CI:-} == true ]] && exit 1
    exit 77
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

awk '/^```/ { inside = $0 == "```yaml"; next } inside' "$here/../../docs/operations.md" >rules.yml
cp "$here/alerts_test.yml" .
promtool test rules alerts_test.yml

# fires BEFORE AFTER ALERT...: exactly these fire if one file is scraped for 20 minutes, and then the other for 40.
fires() {
    local alert
    {
        printf 'rule_files: [rules.yml]\ntests:\n  - interval: 1m\n    input_series:\n'
        awk -v quote="'" '
            /^#/ { next }
            { value = $NF; sub(/ [^ ]*$/, ""); names[$0]; values[FILENAME == ARGV[1], $0] = value }
            END {
                for (name in names) {
                    before = (1, name) in values ? values[1, name] "x19" : "_x20"
                    after = (0, name) in values ? values[0, name] "x40" : "stale"
                    printf "      - {series: %s%s%s, values: %s %s}\n", quote, name, quote, before, after
                }
            }' "$1" "$2"
        printf '    promql_expr_test:\n'
        printf '      - expr: group by (alertname) (last_over_time(ALERTS{alertstate="firing"}[1h]))\n'
        printf '        eval_time: 1h\n        exp_samples:\n'
        for alert in "${@:3}"; do printf "          - {labels: '{alertname=\"Duraq%s\"}', value: 1}\n" "$alert"; done
    } >"$2.yml"
    promtool test rules "$2.yml"
}

# story NAME ALERT...
story() {
    "$kept_store" "$1" "$1"
    promtool check metrics <"$1.after"
    fires "$1.before" "$1.after" "${@:2}"
}

story connected
story new_container
story away KeptClientAway
story long_away KeptClientAway KeptDataExpiring
story nearly_full KeptClientAway RecordingNearlyFull QueueNearlyFull
story overflow KeptClientAway RecordingNearlyFull QueueNearlyFull KeptValuesLost DataAtRisk
story expired KeptValuesLost

# The command takes over from a killed server. Its client is away, and no old loss seems new.
for name in connected expired; do
    mv "$name" "$name.closed"
    mv "$name.killed" "$name"
    "$duraq" info "$name" --prometheus >"$name.command"
    promtool check metrics <"$name.command"
    cmp <(grep -o 'store=".*"' "$name.after" | uniq) <(grep -o 'store=".*"' "$name.command" | uniq)
done
fires connected.after connected.command KeptClientAway
fires expired.after expired.command

# One exporter serves two stores: no series is in both, and the alerts are still those of each.
for time in before after; do
    awk '!/^#/' "away.$time" "expired.$time" | sort >"both.$time"
    [[ -z $(sed 's/ [^ ]*$//' "both.$time" | uniq --repeated) ]] || { echo "two stores share a series" && exit 1; }
done
fires both.before both.after KeptClientAway KeptValuesLost

grep --only-matching 'duraq_[a-z_]*' rules.yml | while read -r name; do
    grep --quiet "^${name}[ {]" connected.after || { echo "the library writes no $name" && exit 1; }
done
