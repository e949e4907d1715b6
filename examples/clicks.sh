#!/usr/bin/env bash
# From a CSV file of clicks to scores, without a config. Afterwards, open example-clicks/runs/clicks/report.html.
set -euo pipefail
examples=$(realpath "$(dirname "$0")")
mkdir example-clicks
cd example-clicks
"$examples/make_clicks.sh" 20000 1 >clicks.csv
"$examples/make_clicks.sh" 1000 2 >new.csv

# `buy` is known only after the click, so it is no feature.
rectool check-data --data clicks.csv --label click --ignore buy --report clicks.html
rectool train --data clicks.csv --label click --ignore buy --output runs/clicks
rectool eval --run runs/clicks --data new.csv --by genre
rectool predict --run runs/clicks --data new.csv --keep user item --output scores.csv
