#!/usr/bin/env bash
# A graph of your own with two labels, beside a preset.
set -euo pipefail
examples=$(realpath "$(dirname "$0")")
mkdir example-multi-task
cd example-multi-task
"$examples/make_clicks.sh" 20000 1 >clicks.csv

rectool train -c "$examples/multi_task.yaml" --data clicks.csv --output runs/graph
rectool train --data clicks.csv --label click buy --model mmoe --set train.max_steps=200 --output runs/mmoe
rectool predict --run runs/graph --data clicks.csv --output scores.csv
