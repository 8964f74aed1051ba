#!/usr/bin/env bash
# Each argument is a simulator built with one mutation. Passes if each of them fails for at least one of 200 seeds.
set -euo pipefail
for mutant in "$@"; do
  # About 3% of the seeds detect the rarest mutation.
  for first_seed in 1 41 81 121 161; do
    failed_seeds=$("$mutant" 40 "$first_seed" | grep -E '^seed [0-9]+:' || true)
    [[ -z $failed_seeds ]] || break
  done
  if [[ -z $failed_seeds ]]; then
    echo "${mutant##*/} was not caught" >&2
    exit 1
  fi
  echo "${mutant##*/} is caught by $(wc -l <<<"$failed_seeds") of $((first_seed + 39)) seeds," \
    "first by ${failed_seeds%%$'\n'*}"
done
