#!/usr/bin/env bash
# sbatch slurm.sh. Each task is a worker and a server; they meet through the output directory.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@120
set -uo pipefail

for attempt in 1 2 3; do
  srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    rectool train -c job.yaml --output "runs/$SLURM_JOB_ID" --resume-or-start
  code=$?
  case $code in
    # The time limit is near, and the job has saved. A requeued job keeps its id, and so its output directory.
    138) exec scontrol requeue "$SLURM_JOB_ID" ;;
    # A task has died. The others have exited too, and all go on from the last checkpoint.
    5 | 137) echo "attempt $attempt has lost a task" >&2 ;;
    *) break ;;
  esac
done
exit "$code"
