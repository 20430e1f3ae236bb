#!/bin/bash
# A distevo study that outlives dead ranks and nodes, and requeues itself before its time limit.
# See docs/slurm.md.
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
#SBATCH --job-name=distevo
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --time=1:00:00

launcher=(srun --mpi=pmix)
program=(distevo)
arguments=("$@")
max_requeues=10
max_restarts=6

job=$SLURM_JOB_ID
# The last job of an array has the number of the whole array.
[[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
is_warned=0 is_cancelled=0
trap 'is_warned=1' USR1
trap 'is_warned=0 is_cancelled=1' TERM # Only wait for the ranks to save.

set -e
# The site's modules and variables go here.
# module load openmpi
export MPI4PY_MPIABI=openmpi
set +e

export SLURM_EXPORT_ENV=ALL  # Under --export=NONE, srun would drop what has just been set up.
export SLURM_KILL_BAD_EXIT=1 # A dead rank ends the step, which is then started again.

is_running() { kill -0 "$step" 2>/dev/null; }

run_step() {
    "${launcher[@]}" "${program[@]}" run "${arguments[@]}" &
    step=$!
    while is_running && ((!is_warned)); do sleep 1; done
    if is_running; then
        echo "The time limit is near: saving." >&2
        kill -USR1 "$step"
        # A kill loses only the work since the last checkpoint. A time-out would end the requeues.
        for _ in {1..45}; do is_running && sleep 1; done
        is_running && kill -KILL "$step"
    fi
    wait "$step"
}

# Fit the launcher's variables to the nodes that the job still has. This fails if it has them all.
drop_failed_nodes() {
    local left part node i counts=() kept=() total=0
    left=$(squeue --noheader --jobs="$job" --format=%N)
    [[ -n $left && $left != "$SLURM_JOB_NODELIST" ]] || return 1
    for part in ${SLURM_TASKS_PER_NODE//,/ }; do # It has the form 4(x2),3.
        [[ $part =~ ^([0-9]+)(\(x([0-9]+)\))?$ ]]
        for ((i = 0; i < ${BASH_REMATCH[3]:-1}; i++)); do counts+=("${BASH_REMATCH[1]}"); done
    done
    local names=$'\n'$(scontrol show hostnames "$left")$'\n'
    i=0
    for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
        [[ $names == *$'\n'$node$'\n'* ]] && kept+=("${counts[i]}") && ((total += counts[i]))
        ((i += 1))
    done
    ((${#kept[@]} < i)) || return 1
    echo "A node has failed. The nodes left are $left." >&2
    local IFS=,
    export SLURM_JOB_NODELIST=$left SLURM_NODELIST=$left SLURM_NTASKS=$total SLURM_NPROCS=$total
    export SLURM_JOB_NUM_NODES=${#kept[@]} SLURM_NNODES=${#kept[@]}
    export SLURM_TASKS_PER_NODE="${kept[*]}" SLURM_JOB_CPUS_PER_NODE="${kept[*]}"
}

for ((restarts = 0; ; restarts++)); do
    run_step
    status=$?
    ((is_warned || is_cancelled || restarts == max_restarts)) && break
    # distevo itself ends with 0, 1, 2 or 75. After a node has failed, so may the launcher.
    drop_failed_nodes || ((status > 2 && status != 75)) || break
    # The pauses double, as SLURM takes up to five minutes to give up on a node.
    pause=$((5 << (restarts < 5 ? restarts : 5)))
    echo "The step ended with $status. Restart $((restarts + 1)) of at most $max_restarts." >&2
    status=75
    while ((pause-- && !is_warned && !is_cancelled)); do sleep 1; done
    ((is_warned || is_cancelled)) && break
    drop_failed_nodes
    # A step that ended on all but a failed node never gives its cores back.
    export SLURM_OVERLAP=1
done

# After a warning, a stop is 75 or the code of a rank that was killed while it stopped.
((is_warned && status > 2)) || exit "$status"
requeues=${SLURM_RESTART_COUNT:-0}
if ((requeues < max_requeues)); then
    echo "Requeue $((requeues + 1)) of at most $max_requeues." >&2
    scontrol requeue Incomplete "$job" # Without Incomplete, this would revive a cancelled job.
else
    echo "No requeues are left. Submit the job again to go on." >&2
fi
exit 75
