#!/usr/bin/env bash
# Ten ranks, each a worker and a server. Add mpirun's --hostfile for several machines; the data and the output
# directory must then be on storage that they share.
set -euo pipefail
rectool synth --shape towers --rows 50000 --output towers
mpirun -n 10 rectool train -c towers/config.yaml --output runs/towers --resume-or-start
