#!/usr/bin/env bash
# Ten ranks, each a worker and a server. For several machines, give mpirun a --hostfile in place of --oversubscribe; the
# data and the output directory must then be on storage that they share.
set -euo pipefail
rectool synth --shape towers --rows 50000 --output towers
mpirun --oversubscribe -n 10 rectool train -c towers/config.yaml --output runs/towers --resume-or-start "$@" &

# mpirun kills its ranks a second after a SIGTERM, which is too soon to save a large model. It passes SIGUSR1 on.
trap 'kill -USR1 $!; wait $!' TERM
wait $!
