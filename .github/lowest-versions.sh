#!/usr/bin/env bash
# Prints a pip constraint for each requirement in pyproject.toml, at the lowest version allowed.
set -euo pipefail
sed -n '/^\[project\]/,/^\[project.scripts\]/p' "$(dirname "$0")/../pyproject.toml" |
    grep -oE '"[A-Za-z][^"]*>=[0-9.]+' | sed -E 's/^"//; s/\[.*\]//; s/>=/==/'
