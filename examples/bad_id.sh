#!/usr/bin/env bash
# Slot data with one id that its table has no row for, and the two ways on.
set -euo pipefail
mkdir example-bad-id
cd example-bad-id
rectool synth --shape criteo --rows 5000 --output slots
sed -i '1207s/ 7:[0-9]*/ 7:1000269/' slots/train/part-3

# This names the file, line, slot and id, and exits 3.
rectool train -c slots/config.yaml --set train.epochs=1 --output runs/refused || echo "exit code $?"

# If the row is wrong, leave it out. It is counted.
rectool train -c slots/config.yaml --set train.epochs=1 data.on_bad_row=skip --output runs/skipped

# If the size is wrong, get a config with the sizes that the data needs.
rectool check-data -c slots/config.yaml --set train.epochs=1 --write-config fitted.yaml || echo "exit code $?"
rectool train -c fitted.yaml --output runs/fitted
