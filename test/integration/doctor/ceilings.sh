#!/bin/bash
# The other causes of the same error, on synthetic machines.
# shellcheck source=test/integration/doctor/common.sh
. "$(dirname "$0")/common.sh"

healthy() {
    service storage.service java unlimited 1024
}

test_a_healthy_machine_gets_no_alarm() {
    ssh_login unlimited
    put /etc/security/limits.conf '#        - memlock - max locked-in-memory address space (KB)' \
        '@memlock - nofile 4096' '* - locks 100' 'bob - memlock 64' '* - memlock unlimited'
    put /sys/module/mlx4_core/parameters/log_num_mtt 10
    put /sys/fs/cgroup/user.slice/rdma.max 'mlx5_0 hca_handle=max hca_object=max'
    examine 0
    says 'OK: bash (pid 910) can register 64 GiB and has pinned 0 B; RAM binds.'
    lacks Cause Note 'This line' partial
}

# The recorded machine has pages of 4 KiB. Where they are larger, fewer of them make the same table.
test_the_mlx4_table() {
    local fewer=0
    while ((4096 << fewer < $(getconf PAGESIZE))); do fewer=$((fewer + 1)); done
    rm -rf "$machine" && cp -R "$srcdir/test/fixtures/machines/mlx4-node" "$machine" && chmod -R u+w "$machine"
    put /sys/module/mlx4_core/parameters/log_num_mtt $((20 - fewer))
    run 1 "$doctor" --root "$machine"
    says 'solver (pid 4100) can register 32 GiB and has pinned 1 GiB; the translation table binds' \
        "options mlx4_core log_num_mtt=$((fewer > 2 ? 20 : 22 - fewer)) log_mtts_per_seg=3" reboot
}

test_a_table_that_was_raised_but_not_reloaded() {
    healthy
    rmdir "$machine/sys/class/infiniband/mlx5_0"
    put /sys/module/mlx4_core/parameters/log_num_mtt 10
    put /sys/module/mlx4_core/parameters/log_mtts_per_seg 3
    put /etc/modprobe.d/mlx4.conf 'options mlx4_core log_num_mtt=24'
    finds translation_table
    says /etc/modprobe.d/mlx4.conf:1 'not in force'
}

test_a_table_size_that_the_module_has_not_taken() {
    healthy
    put /sys/class/infiniband/mlx4_0/device/uevent DRIVER=mlx4_core
    put /sys/module/mlx4_core/parameters/log_num_mtt 0
    put /sys/module/mlx4_core/parameters/log_mtts_per_seg 3
    put /etc/modprobe.d/mlx4.conf 'options mlx4_core log_mtts_per_seg=3 log_num_mtt=24'
    examine 0
    says /etc/modprobe.d/mlx4.conf:1 'is not in force: the loaded mlx4_core has log_num_mtt=0' initramfs
    put /sys/module/mlx4_core/parameters/log_num_mtt 24
    examine 0
    lacks mlx4.conf
}

test_a_missing_table_parameter_is_unknown() {
    healthy
    put /sys/class/infiniband/mlx4_0/device/uevent DRIVER=mlx4_core
    examine 0
    says partial log_num_mtt
}

test_a_module_option_that_the_module_does_not_show() {
    healthy
    put /sys/module/mlx4_core/parameters/log_mtts_per_seg 3
    put /etc/modprobe.d/mlx4.conf 'options mlx4_core log_mtts_per_seg=3' \
        'options mlx4-core log_num_mtt=24' 'options mlx5_core absent=1' 'options snd index=0'
    examine 0
    says /etc/modprobe.d/mlx4.conf:2 'shows no parameter log_num_mtt'
    lacks mlx4.conf:{1,3,4}
}

test_efa_counts_pages() {
    service solver.service solver unlimited $((95 << 20))
    put /proc/meminfo "MemTotal: $((384 << 20)) kB"
    mv "$machine"/sys/class/infiniband/{mlx5_0,rdmap0s6}
    put /sys/class/infiniband/rdmap0s6/device/uevent DRIVER=efa
    finds adapter_pages
    says 'can register 96 GiB' 'counts pages' 'huge pages' perhaps
    put /pinpool-doctor/devices/rdmap0s6/max_mr_size $((192 << 30))
    examine 0
    says 'can register 192 GiB' 'Note: rdmap0s6'
    lacks perhaps
}

test_rdma_max_of_an_ancestor() {
    healthy
    put /sys/fs/cgroup/system.slice/rdma.max 'mlx5_0 hca_handle=max hca_object=5000'
    put /sys/fs/cgroup/system.slice/rdma.current 'mlx5_0 hca_handle=1 hca_object=100'
    examine 0
    put /sys/fs/cgroup/system.slice/rdma.current 'mlx5_0 hca_handle=1 hca_object=5000'
    finds cgroup_rdma
    says 'can register nothing more' \
        "echo 'mlx5_0 hca_object=max' | sudo tee /sys/fs/cgroup/system.slice/rdma.max"
    rm -r "$machine/sys/class"
    finds cgroup_rdma
}

test_max_mr_and_max_mr_size() {
    healthy
    put /pinpool-doctor/devices/mlx5_0/max_mr 1024
    put /pinpool-doctor/devices/mlx5_0/mr_count 10
    put /pinpool-doctor/devices/mlx5_0/max_mr_size $((2 << 30))
    examine 0
    says 'at most 2 GiB (max_mr_size)'
    put /pinpool-doctor/devices/mlx5_0/mr_count 1024
    finds max_mr
    lacks MEMLOCK
}

test_the_cgroups_memory() {
    healthy
    put /sys/fs/cgroup/system.slice/memory.max $((1 << 30))
    examine 0
    says "can register 1 GiB" "the cgroup's memory limit binds"
    put /proc/500/status 'Name:	java' 'PPid:	1' 'VmPin:	1000000 kB'
    finds cgroup_memory
}

test_max_map_count() {
    healthy
    put /proc/sys/vm/max_map_count 65530
    seq 1000 >"$machine/proc/500/maps"
    examine 0
    seq 65500 >"$machine/proc/500/maps"
    finds max_map_count
    says '65500 memory mappings' vm.max_map_count=1048576
}

test_io_uring_charges_the_users_other_processes() {
    service other.service postgres 2G 2000000
    last_pid=1 uid=1001
    process 505 strangers 2G 2000000
    last_pid=1 uid=1000
    process 510 server 2G 1024
    examine 0
    says 'Note: Under io_uring'
    put /proc/510/maps '7f00-7f01 rw-s 00000000 00:0e 1234  anon_inode:[io_uring]'
    finds io_uring_user
    says '1 other has pinned 1.9 GiB; postgres (pid 500)'
}

run_tests
