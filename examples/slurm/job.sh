#!/bin/bash
# sbatch job.sh EXPERIMENT.toml RESULTS.sqlite [workers|runs]
# Submitting it again, or a requeue, continues where the job stopped.
#SBATCH --job-name=gradwire
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# A minute before the limit, the ranks get the signal on which they save their checkpoints.
#SBATCH --signal=TERM@60

# Without --kill-on-bad-exit, the others would wait for a lost rank until the time limit.
exec srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    gradwire run "$1" --db "$2" --distribute "${3:-runs}"
