#!/bin/bash
# An ordinary user's jobs under real launchers: Slurm's srun and sbatch, and MPICH's mpiexec.
# shellcheck source=test/integration/cluster/slurm_cluster.sh
. "$(dirname "$0")/slurm_cluster.sh"
# shellcheck source=test/integration/cluster/moved_tree.sh
. "$(dirname "$0")/moved_tree.sh"

export PATH=$bindir:$scratch/bin:$PATH
mkdir -m 777 "$scratch/bin" "$scratch/jobs"
cd "$scratch/jobs" || exit

# tool NAME COMMAND: a script for the jobs to run.
tool() {
    printf '#!/bin/bash\n%s\n' "$2" >"$scratch/bin/$1" && chmod a+rx "$scratch/bin/$1"
}
tool local-size "pinpool-info --json | jq -r '.budget | \"\(.local_size) \(.local_size_origin)\"' | cut -d: -f1"
tool preloads "grep -o '/[^ ]*pinpool-preload.so' /proc/self/maps | uniq; echo \"\${LD_PRELOAD-none}\""
tool diagnosis "pinpool-doctor --need 256K --json | jq -r '.verdict | \"\(.status) \(.can_register_bytes) \(.origin)\"'"

# The user's soft limit is 64 KiB, and the daemons have this machine's hard one.
ulimit -S -l "$(ulimit -H -l)"
as_user() {
    timeout 120 prlimit --memlock=65536: setpriv --reuid nobody --regid nogroup --clear-groups "$@"
}

# sorted COMMAND...: as the user.
sorted() {
    as_user "$@" | sort
}

# batch SCRIPT SBATCH_OPTION...: prints the job's output, sorted, once the job has succeeded.
# sbatch --wait would look for its end only every few seconds.
batch() {
    local job
    job=$(as_user sbatch --parsable "${@:2}" --wrap "$1") && within_a_minute has_ended "$job" &&
        sort "slurm-$job.out" && scontrol show job "$job" | grep -q JobState=COMPLETED
}

has_ended() {
    [[ -z $(squeue --noheader --jobs "$1") ]]
}

lines() {
    printf '%s\n' "$@"
}

local_sizes() {
    check "srun: each node counts its own tasks" \
        equals "$(lines '3 Slurm'{,,} '4 Slurm'{,,,})" sorted srun -n 7 local-size
    check "srun: also where the nodes are alike" equals "$(lines '2 Slurm'{,,,})" \
        sorted srun -N 2 --ntasks-per-node 2 local-size
    check "sbatch: a step counts its own tasks, not the job's" \
        equals "$(lines '2 Slurm'{,})" batch 'srun -N 1 -n 2 local-size' -n 8
    check "sbatch: the script itself is alone" \
        equals "null no launcher's variables are set" batch local-size -n 4
    if ! hash mpiexec.mpich 2>/dev/null; then
        skip_for_lack_of MPICH "the local size under mpiexec"
        return
    fi
    check "mpiexec: each host counts its own ranks" equals "$(lines '1 Hydra' '3 Hydra'{,,})" \
        sorted mpiexec.mpich -launcher fork -hosts 127.0.0.1:3,127.0.0.2:1 -n 4 local-size
    check "mpiexec under sbatch: ranks count, and not the one task that starts them" \
        equals "$(lines '2 Hydra'{,,,})" batch 'mpiexec.mpich -ppn 2 -n 4 local-size' -N 2 -n 4
}

the_doctor_names_the_setting() {
    as_user srun pinpool-doctor --need 256K >report
    grep 'Slurm copied the limit of 64 KiB from the shell that submitted' report &&
        grep PropagateResourceLimitsExcept=MEMLOCK report
}

limits() {
    local low='problem 65536 slurm_propagation'
    check "srun: the doctor finds a propagated limit" equals "$low" as_user srun diagnosis
    check "sbatch: so it does there" equals "$low" batch 'diagnosis; true'
    check "it names the setting to change" the_doctor_names_the_setting
    check "its advice to a user works" is_healthy as_user srun --propagate=NONE diagnosis
    echo PropagateResourceLimitsExcept=MEMLOCK >>/etc/slurm/slurm.conf # which srun reads for itself
    check "and so does its advice to the administrator" is_healthy as_user srun diagnosis
}

is_healthy() {
    "$@" | grep '^ok '
}

a_bad_value_does_not_end_the_task() {
    as_user env PINPOOL_MCA_mpool_base_reserve=nonsense srun preloads >said &&
        grep 'mpool_base_reserve.*nonsense' said && grep 'runs without pinpool' said && grep -x none said
}

task_prolog() {
    check "without the TaskProlog, nothing is preloaded" equals none as_user srun preloads
    ln -sf "$prolog" /etc/slurm/task-prolog
    check "srun: the TaskProlog preloads every task" \
        equals "$(lines "$preload"{,,,})" sorted srun -N 2 preloads
    check "sbatch: and the script and its steps, each once" \
        equals "$(lines "$preload"{,,,})" batch 'preloads; srun preloads'
    check "it keeps a user's own preload" equals "$(lines "$preload" "libm.so.6:$preload")" \
        as_user srun --export=ALL,LD_PRELOAD=libm.so.6 preloads
    check "it needs nothing of the user's environment" \
        equals "$preload" as_user srun --export=NONE /usr/bin/printenv LD_PRELOAD
    check "a bad value is named, and does not end the task" a_bad_value_does_not_end_the_task
}

if ! { install_and_move && start_cluster; } &>"$scratch/start"; then
    check "the cluster starts" sh -c 'tail -n 20 "$@"; false' sh "$scratch/start" "$state"/*.log
    finish
fi
local_sizes
limits
task_prolog
finish
