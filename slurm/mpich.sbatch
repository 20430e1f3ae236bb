#!/bin/bash
# A distevo study that saves before its time limit and requeues itself. See docs/slurm.md.
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --job-name=distevo
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --time=1:00:00

launcher=(srun --mpi=pmi2)
program=(distevo)
arguments=("$@")
max_requeues=10

is_warned=0
trap 'is_warned=1' USR1
trap 'is_warned=0' TERM # cancelled or pre-empted: only wait for the ranks to save

set -e
# The site's modules and variables go here.
set +e

export SLURM_KILL_BAD_EXIT=1 # else the ranks wait for a dead one until the time limit
"${launcher[@]}" "${program[@]}" run "${arguments[@]}" &
step=$!

is_running() { kill -0 "$step" 2>/dev/null; }
while is_running && ((!is_warned)); do sleep 1; done
if is_running; then
    echo "The time limit is near: saving." >&2
    kill -USR1 "$step"
    # A kill loses only the work since the last checkpoint, but a time-out would end the requeues.
    for _ in {1..45}; do is_running && sleep 1; done
    is_running && kill -KILL "$step"
fi
wait "$step"
status=$?

# 0 is done, 1 failed and 2 bad input. A stop is 75, or the code of a rank that was killed after it.
((is_warned && status > 2)) || exit "$status"
requeues=${SLURM_RESTART_COUNT:-0}
if ((requeues < max_requeues)); then
    echo "Requeue $((requeues + 1)) of at most $max_requeues." >&2
    scontrol requeue Incomplete "$SLURM_JOB_ID" # without Incomplete, it revives a cancelled job
else
    echo "No requeues are left. Submit the job again to go on." >&2
fi
exit 75
