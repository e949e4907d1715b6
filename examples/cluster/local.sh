#!/usr/bin/env bash
# Four workers and two servers on this machine. The job stops early, and goes on with another shape.
set -euo pipefail
mkdir example-cluster
cd example-cluster
rectool synth --shape criteo --rows 20000 --output slots

job=(train -c slots/config.yaml --output runs/cluster --set train.epochs=1)
rectool "${job[@]}" train.max_steps=40 --worker-num 4 --server-num 2
rectool "${job[@]}" --worker-num 2 --server-num 1 --resume
