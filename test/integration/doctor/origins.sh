#!/bin/bash
# Each origin of a low locked-memory limit, on a synthetic machine.
# shellcheck source=test/integration/doctor/common.sh
. "$(dirname "$0")/common.sh"

desktop() {
    new_machine
    process 1 systemd 64K
    uid=1000 cgroup=/user.slice/user-1000.slice/user@1000.service/init.scope
    process 800 systemd 64K
    cgroup=${cgroup%/*}/app.slice/gnome-terminal-server.service
    process 810 gnome-terminal- 64K
    process 820 bash 64K 44
    put /etc/security/limits.conf '# for RDMA' '* soft memlock unlimited' '* hard memlock unlimited'
}

# slurm_job SLURMD_LIMIT STEP_LIMIT JOB_LIMIT
slurm_job() {
    service slurmd.service slurmd "$1"
    last_pid=1 cgroup=/system.slice/slurmstepd.scope/job_7/step_0
    process 600 slurmstepd "$2"
    process 610 solver "$3"
}

container() {
    new_machine
    cgroup=/ uid=1000
    process 1 sh 8M
    process 7 python3 8M
}

test_the_java_storage_server() {
    service storage.service java 64K 48
    put /lib/systemd/system/storage.service '[Service]' 'ExecStart=/usr/bin/java -jar storage.jar'
    put /etc/security/limits.conf '* - memlock unlimited'
    finds systemd_service
    [[ $report == 'PROBLEM: java (pid 500) can register 64 KiB and has pinned 48 KiB; RLIMIT_MEMLOCK binds.'* ]] ||
        fail "the verdict does not lead"
    says 'LimitMEMLOCK=infinity' /etc/systemd/system/storage.service.d/ 'daemon-reload' \
        'restart storage.service' 'needs an administrator, and a restart' \
        '/etc/security/limits.conf:1' 'does not apply'
    lacks partial
}

test_the_desktop_terminal() {
    desktop
    finds desktop
    says DefaultLimitMEMLOCK=infinity system.conf user.conf 'and a new login' \
        '/etc/security/limits.conf:3' 'does not apply: only a login through PAM'
}

test_su_in_that_terminal_is_fine() {
    desktop
    process 830 su unlimited
    process 840 bash unlimited
    examine 0
    lacks Cause Note 'This line'
}

test_a_desktop_that_only_needs_a_new_login() {
    desktop
    put /etc/systemd/system.conf '[Manager]' DefaultLimitMEMLOCK=infinity
    put /etc/systemd/user.conf.d/rdma.conf '[Manager]' DefaultLimitMEMLOCK=infinity
    finds desktop
    says 'system.conf:2 is right already' 'rdma.conf:2 is right already'
    lacks 'sudo tee'
}

test_a_users_unit_cannot_pass_its_manager() {
    desktop
    put /home/alice/.config/systemd/user/gnome-terminal-server.service.d/a.conf '[Service]' LimitMEMLOCK=infinity
    finds desktop
    says 'a.conf:2' 'cannot pass the hard limit of the user manager'
}

test_a_soft_limit_needs_no_administrator() {
    ssh_login 64K:unlimited
    finds soft_limit
    says 'no administrator needed' 'ulimit -S -l unlimited' 'prlimit --pid 910 --memlock=unlimited:'
    says mpool_base_raise_memlock
    lacks sudo
}

test_slurms_daemon() {
    slurm_job 8M 8M 8M
    finds slurm_daemon
    says slurmd.service.d LimitMEMLOCK=infinity 'restart slurmd.service'
}

test_slurms_propagation() {
    slurm_job unlimited 64K:unlimited 64K:unlimited
    put /etc/slurm/slurm.conf 'ClusterName=c' 'PropagateResourceLimitsExcept=NOFILE'
    finds 'slurm_propagation soft_limit'
    says PropagateResourceLimitsExcept=MEMLOCK /etc/slurm/slurm.conf:2 'slurmd (pid 500) has unlimited'
    put /etc/slurm/slurm.conf 'propagateresourcelimitsexcept=NOFILE,MEMLOCK'
    finds 'slurm_propagation soft_limit'
    says 'slurm.conf:1 is right'
}

test_slurms_propagation_never_lowers_the_hard_limit() {
    slurm_job unlimited 64K 64K
    put /etc/slurm/slurm.conf UsePAM=1
    put /etc/security/limits.conf '' '* - memlock 64'
    finds pam
    says 'slurm.conf:1' 'Change /etc/security/limits.conf:2' 'submit the job again'
    lacks copied 'log in'
    put /etc/slurm/slurm.conf UsePAM=0
    finds slurm_step
    says 'nothing shows what did this'
}

test_slurmd_from_an_init_script() {
    new_machine
    cgroup=/
    process 1 init 64K
    process 500 slurmd 64K
    process 600 slurmstepd 64K
    process 610 solver 64K
    put /etc/init.d/slurmd
    finds slurm_daemon
    says 'sudo /etc/init.d/slurmd restart' 'prlimit --pid 500 --memlock=unlimited'
    lacks systemctl systemd
    rm "$machine/etc/init.d/slurmd"
    finds slurm_daemon
    lacks systemctl init.d
}

test_an_unprivileged_system_container() {
    service storage.service java 8M
    put /proc/1/uid_map '0 100000 65536'
    put /proc/500/uid_map '0 100000 65536'
    finds container_host
    says 'nothing inside can pass' 'On the host'
    lacks systemctl
    last_pid=0 process 1 systemd unlimited
    finds systemd_service
}

test_pbs() {
    service pbs.service pbs_mom 64K
    process 510 bash 64K
    finds pbs
    says pbs_mom 'restart pbs.service' 'init script'
}

test_grid_engine() {
    service sge.service sge_execd 64K
    process 510 sge_shepherd 64K
    process 520 solver 64K
    finds grid_engine
    says 'execd_params H_MEMORYLOCKED=infinity'
}

test_docker_from_inside() {
    container
    put /.dockerenv
    put /etc/security/limits.conf '* - memlock unlimited'
    finds docker
    says 'docker run --ulimit memlock=-1' 'Nothing inside the image helps' 'limits.conf:1'
}

test_a_login_inside_a_container_cannot_help() {
    ssh_login 8M
    put /.dockerenv
    finds docker
    ssh_login 64K
    put /.dockerenv
    put /etc/security/limits.conf '* - memlock 64G'
    finds 'pam docker'
}

test_a_marker_left_over_from_an_image_is_no_container() {
    ssh_login 8M
    put /.dockerenv
    put /proc/2/comm kthreadd
    finds pam
}

test_docker_from_the_host() {
    service containerd.service containerd-shim unlimited
    cgroup=/system.slice/docker-0a1b.scope
    process 510 python3 8M
    finds docker
}

test_podman() {
    container
    put /run/.containerenv
    finds podman
    says 'podman run --ulimit memlock=-1'
}

test_kubernetes() {
    container
    put /.dockerenv
    environment PATH=/bin KUBERNETES_SERVICE_HOST=192.0.2.1
    finds kubernetes
    says containerd.service.d 'new pods'
    container
    put /proc/7/cgroup 4:memory:/kubepods/burstable/pod1/crio-0a1b
    finds kubernetes
    says crio.service.d
}

test_a_pod_seen_from_its_node() {
    service k3s.service containerd-shim 8M
    cgroup=/kubepods.slice/kubepods-pod1.slice/cri-containerd-0a1b.scope
    process 510 python3 8M
    finds kubernetes
    says 'restart k3s.service'
    lacks containerd.service
    last_pid=0 cgroup=/ process 1 init 8M
    finds kubernetes
    lacks systemctl
}

test_a_pod_may_have_ipc_lock() {
    container
    environment KUBERNETES_SERVICE_HOST=192.0.2.1
    finds kubernetes
    says 'cannot be seen from here' 'if the program runs as root (this one does not)' 'add: [IPC_LOCK]'
    printf 'CapBnd:\t00000000a80465fb\n' >>"$machine/proc/7/status"
    finds kubernetes
    says 'IPC_LOCK was added, but has no effect'
}

test_pam_limits_reads_the_file_that_conf_names_and_no_other() {
    ssh_login 64K
    put /etc/pam.d/common-session 'session required pam_limits.so conf=/etc/security/limits.conf'
    put /etc/security/limits.conf '* - memlock 64'
    put /etc/security/limits.d/rdma.conf '* - memlock unlimited'
    finds pam
    says 'sets 64 KiB from /etc/security/limits.conf:1' 'rdma.conf:1' 'is never read'
    lacks 'another file'
    put /etc/pam.d/common-session 'session required pam_limits.so conf=/etc/site.conf debug'
    put /etc/site.conf
    finds pam
    says 'Nothing in /etc/site.conf' 'sudo tee -a /etc/site.conf'
}

test_a_login_without_an_entry() {
    ssh_login 8M
    finds pam
    says "echo 'alice - memlock unlimited' | sudo tee -a /etc/security/limits.d/" 'and a new login'
}

test_a_file_that_is_newer_than_the_login() {
    ssh_login 8M
    put /etc/security/limits.d/rdma.conf '@rdma - memlock unlimited'
    put /proc/stat 'btime 1000000000'
    put /proc/900/stat '900 (sshd) S 700 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 500 1 2'
    finds pam
    says 'rdma.conf:1 is right, but newer than that login' 'needs a new login, but no administrator'
    touch -d @999999999 "$machine/etc/security/limits.d/rdma.conf"
    finds pam
    says 'older than that login'
}

test_sshd_without_pam() {
    ssh_login 8M
    put /etc/security/limits.conf '* - memlock unlimited'
    put /etc/ssh/sshd_config 'Include /etc/ssh/sshd_config.d/*.conf' 'UsePAM yes'
    put /etc/ssh/sshd_config.d/hard.conf '' 'usepam no'
    finds pam
    says 'hard.conf:2 turns UsePAM off' 'limits.conf:1' 'does not apply' 'restart ssh.service'
    last_pid=0 cgroup=/ process 1 init 8M
    finds pam
    says 'kill -HUP 700'
    lacks systemctl
}

test_a_stack_without_pam_limits() {
    ssh_login 8M
    put /etc/pam.d/common-session '# session required pam_limits.so' 'session required pam_unix.so'
    finds pam
    says '/etc/pam.d/sshd does not run pam_limits'
}

test_tmux_outlives_its_login() {
    ssh_login unlimited
    put /etc/security/limits.conf '* - memlock unlimited'
    last_pid=1 process 950 'tmux: server' 8M
    last_pid=950
    process 960 bash 8M
    finds pam
    says outlived 'probably newer'
}

test_a_start_up_file() {
    ssh_login unlimited 64K
    put /home/alice/.bashrc '# ulimit -l 64' 'ulimit -l' 'echo ulimit -l 64' '[ -t 0 ] && ulimit -n 99 -l 64 2>/dev/null'
    finds shell
    says '/home/alice/.bashrc:4' 'but no administrator'
    lacks .bashrc:1 .bashrc:2 .bashrc:3
    ssh_login unlimited 4M
    put /etc/csh.cshrc 'limit memorylocked 4 megabytes'
    finds shell
    says /etc/csh.cshrc:1 'needs an administrator'
}

test_a_shell_whose_parent_is_low_too() {
    ssh_login 8M 64K
    put /etc/profile.d/site.sh 'ulimit -l 64'
    finds 'shell pam'
    says 'limit of 8 MiB dates from a login'
}

test_a_shell_with_no_line_to_show() {
    ssh_login unlimited 64K
    finds shell
    says 'bash (pid 910) has 64 KiB, where its parent sshd (pid 900) has unlimited'
}

test_a_program_that_lowered_its_own_limit() {
    ssh_login unlimited
    process 920 wrapper 64K
    process 930 solver 64K
    finds process
    says 'wrapper (pid 920) has 64 KiB, where its parent bash (pid 910) has unlimited'
}

test_an_origin_that_cannot_be_told_is_not_made_up() {
    container
    finds unknown
    says 'goes back to sh (pid 1)'
}

# As in WSL: systemd runs, but has not started the shell.
test_an_unknown_origin_gets_the_fix_that_works_anywhere() {
    new_machine
    process 1 systemd 64M
    process 20 SessionLeader 64M
    uid=1000
    process 22 bash 64M
    finds unknown
    says 'nothing shows what set it' 'sudo prlimit --pid 22 --memlock=unlimited'
    lacks systemctl
}

test_a_limit_that_was_raised_on_the_way_is_not_blamed_on_the_login() {
    ssh_login 8M
    process 920 solver 64M
    finds unknown
    says 'limit of 64 MiB goes back to solver (pid 920)'
}

test_a_start_up_file_cannot_raise_the_hard_limit() {
    ssh_login 8M
    put /home/alice/.profile 'ulimit -l unlimited'
    finds pam
    says '.profile:1' 'only root may raise'
}

test_the_capability_lifts_the_limit_outside_user_namespaces() {
    service storage.service java 64K 900000 0000000000004000
    examine 0
    says 'can register 64 GiB' 'CAP_IPC_LOCK lifts'
    put /proc/500/uid_map '0 1000 1'
    finds systemd_service
    says 'within a user namespace'
}

test_a_high_limit_is_a_problem_only_when_it_is_used_up() {
    service storage.service java 4G 1000000
    examine 0
    service storage.service java 4G 4000000
    finds systemd_service
}

run_tests
