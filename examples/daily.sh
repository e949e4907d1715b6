#!/usr/bin/env bash
# Each day: check the new log against yesterday's, score yesterday's model on it, and train on from there.
set -euo pipefail
examples=$(realpath "$(dirname "$0")")
mkdir example-daily
cd example-daily
for day in 1 2 3; do "$examples/make_clicks.sh" 10000 "$day" >"day-$day.csv"; done

rectool train --data day-1.csv --label click --ignore buy --set train.epochs=2 --output runs/day-1
for day in 2 3; do
  yesterday=runs/day-$((day - 1))
  rectool check-data --run "$yesterday" --data "day-$day.csv" --strict
  rectool eval --run "$yesterday" --data "day-$day.csv"
  rectool train --init-from "$yesterday" --data "day-$day.csv" --output "runs/day-$day"
done
rectool export --run runs/day-3 --format onnx --output model.onnx
