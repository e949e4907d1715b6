#!/usr/bin/env bash
# sbatch slurm.sh. Each task is a worker and a server; they meet through the output directory.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --requeue
#SBATCH --signal=TERM@120
set -euo pipefail
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  rectool train -c job.yaml --output "runs/$SLURM_JOB_ID" --resume-or-start --set train.checkpoint_every=30m
