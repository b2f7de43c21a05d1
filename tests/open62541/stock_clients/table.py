"""Runs each client through each failure, with and without duraq, and prints what docs/benchmarks.md sums up."""

import asyncio
import sys

from .trial import CASES, CLIENTS, KEEPING_SERVER, PLAIN_SERVER, run_trials


def cells(trial):
    tallies = trial.values, trial.events
    lost = ", ".join(f"{len(tally.lost()):,} of {len(tally.expected):,}" for tally in tallies)
    return [lost, ", ".join(f"{tally.duplicates():,}" for tally in tallies)]


def main():
    servers = KEEPING_SERVER, PLAIN_SERVER
    rows = [(client, case) for client in CLIENTS for case in CASES]
    plans = {(*row, server): (CLIENTS[row[0]], server, CASES[row[1]]) for row in rows for server in servers}
    trials = asyncio.run(run_trials(plans))
    if failures := [trial for trial in trials.values() if isinstance(trial, Exception)]:
        raise ExceptionGroup("some trials did not end", failures)
    print("Each cell gives values, then events.\n")
    print("| Client | Failure | Lost | Repeated | In order | Lost without duraq | Repeated without |")
    print("|---" * 7 + "|")
    for row in rows:
        kept, plain = (trials[*row, server] for server in servers)
        in_order = "no" if kept.values.late() or kept.events.late() else "yes"
        print("|", " | ".join([*row, *cells(kept), in_order, *cells(plain)]), "|")
    return any(trials[*row, KEEPING_SERVER].values.lost() or trials[*row, KEEPING_SERVER].events.lost() for row in rows)


sys.exit(main())
