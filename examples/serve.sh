#!/usr/bin/env bash
# Trains a model, serves it, asks it for scores, and switches to a newer one without stopping.
set -euo pipefail
examples=$(realpath "$(dirname "$0")")
mkdir example-serve
cd example-serve
for day in 1 2; do "$examples/make_clicks.sh" 10000 "$day" >"day-$day.csv"; done

rectool train --data day-1.csv --label click --ignore buy --set train.epochs=2 --output runs/day-1
ln -s day-1 runs/current
coproc rectool serve --run runs/current --listen 127.0.0.1:0
server=$!
trap 'kill "$server"; wait "$server"' EXIT
read -r address <&"${COPROC[0]}"

ask() {
  curl --silent --fail --noproxy '*' "$address/score" --data '{
    "context": {"user": "u7", "device": "phone"},
    "rows": [{"item": 5, "genre": "games", "price": 9.5}, {"item": 6, "genre": "music", "price": "cheap"}]}'
}
ask

rectool train --init-from runs/day-1 --data day-2.csv --output runs/day-2
ln -sfn day-2 runs/current
while answer=$(ask) && [[ $answer != *day-2* ]]; do sleep 0.2; done
echo "$answer"
