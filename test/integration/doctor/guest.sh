#!/bin/bash
# The doctor against real pam_limits, verbs and cgroups. It needs a throwaway machine.
# shellcheck source=test/integration/doctor/common.sh
. "$(dirname "$0")/common.sh"

if [[ -z ${PINPOOL_TEST_GUEST-} ]]; then
    echo '1..0 # SKIP changes limits, mounts and cgroups, so it runs only in the guest'
    exit
fi
if [[ ${1-} != in-namespace ]]; then
    rm -rf "$scratch"
    exec unshare --mount "$0" in-namespace
fi
doctor=$(stage contrib/tools/doctor/pinpool-doctor)
mkdir -p "$scratch/security/limits.d"
mount --bind "$scratch/security" /etc/security
cd "$scratch" || exit
# Starts as most logins do: low, and with PAM to raise it.
ulimit -l 8192

# login LIMITS_CONF_LINE...: examines a real login of the user nobody.
login() {
    printf '%s\n' "$@" >/etc/security/limits.conf
    report=$(runuser -u nobody -- "$doctor")
    echo "$report"
}

test_a_good_entry_gives_a_healthy_login() {
    login '@nogroup SOFT MEMLOCK Unlimited # RDMA' '@nogroup hard memlock -1' '* - memlock 64'
    says 'OK: ' 'ibv_reg_mr on rxe0: 16 MiB worked'
    lacks Cause 'This line'
}

test_pam_limits_drops_a_suffix() {
    login '* - memlock unlimited' 'nobody - memlock 64G'
    says 'can register 64 KiB' 'rxe0: 64 KiB worked, 128 KiB failed' 'login through runuser' \
        'sets 64 KiB from /etc/security/limits.conf:2' 'is read as 64 KiB' 'is overridden by'
}

test_pam_limits_ignores_bad_values_and_cuts_a_soft_line_down() {
    login '* - memlock unlimted' '* - memlock "unlimited"' '* soft memlock unlimited'
    says 'can register 8 MiB' 'limits.conf:1' 'limits.conf:2' 'is ignored' 'cut down to the hard one'
}

test_the_suggested_command_cures_the_login() {
    login
    says PROBLEM
    sudo() { "$@"; }
    eval "$(grep 'sudo tee' <<<"$report")"
    run 0 runuser -u nobody -- "$doctor"
    rm /etc/security/limits.d/*
}

test_a_soft_limit() {
    run 1 prlimit --memlock=65536:unlimited setpriv --reuid "$test_uid" "$doctor"
    says 'Only the soft limit is low' 'no administrator needed' 'ulimit -S -l unlimited'
}

test_a_running_verbs_program() {
    local server tries=0
    (exec_unprivileged $((8 << 20)) ibv_rc_pingpong -d rxe0 -g 1 -s 1048576 -p 18999) &
    server=$!
    until grep -q '^VmPin:.*1024' "/proc/$server/status" || ((++tries > 600)); do sleep 0.1; done
    report=$("$doctor" --pid "$server" --json)
    kill "$server"
    wait
    echo "$report"
    jq -e '.verdict.pinned_bytes == 1048576 and .verdict.can_register_bytes == 8388608 and
        .trials == [] and (.devices[0] | .mr_count >= 1 and .max_mr > 1000)' <<<"$report"
}

test_rdma_max() {
    local group=/sys/fs/cgroup/doctor-$$
    echo +rdma >/sys/fs/cgroup/cgroup.subtree_control
    mkdir "$group"
    echo 'rxe0 hca_object=1' >"$group/rdma.max"
    report=$(echo "$BASHPID" >"$group/cgroup.procs" && exec "$doctor" --json)
    rmdir "$group"
    echo "$report"
    jq -e --arg file "$group/rdma.max" '
        (.findings[] | select(.is_problem) | .id == "cgroup_rdma" and (.text | contains($file))) and
        (.trials[0] | .granted_bytes == 0 and .error == "Resource temporarily unavailable") and
        .trials[1].granted_bytes > 0' <<<"$report"
}

run_tests
