#!/usr/bin/env bash
# Two ranks on this machine, each a worker and a server. If one dies, torchrun starts both again, and they resume. For
# several machines, give torchrun its --nnodes and --rdzv-endpoint in place of --standalone.
set -euo pipefail
torchrun --standalone --nproc-per-node 2 --max-restarts 3 --no-python \
  rectool train -c job.yaml --output runs/first --resume-or-start
