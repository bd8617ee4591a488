# shellcheck shell=bash
# Boots the guest, and relays its stdout, stderr and exit status from three serial ports.

qemu_pid=

# A throwaway guest skips the self-checks and hardening that slow the boot.
kernel_arguments=(console=ttyS0 quiet panic=-1 reboot=t mitigations=off cryptomgr.notests
    no_timer_check tsc=reliable security=none audit=0 init_on_alloc=0 rodata=off maxcpus=1)

# The guest's time-stamp counter is the host's, whose rate is half the BogoMIPS. Left to measure it
# on a busy host, the guest can be out by a factor of ten, and so then are all its timeouts.
clock_argument() {
    awk '$1 == "bogomips" { printf "tsc_early_khz=%d", $3 * 500; exit }' /proc/cpuinfo
}

start_guest() {
    local vmlinux=$1 work=$2 cwd=$3 memory=$4 time_limit=$5 log=$6
    local share=security_model=none,multidevs=remap files=${work//,/,,}
    # The shell opens the pipes too, so that their readers end even if QEMU never starts.
    timeout --foreground -k 5 "$time_limit" qemu-system-x86_64 \
        -accel tcg -M pc -cpu Nehalem -smp "${SOFTROCE_CPUS:-2}" -m "$memory" \
        -nodefaults -no-user-config -display none -nic none -no-reboot \
        -kernel "$vmlinux" -initrd "$work/initrd" -append "${kernel_arguments[*]} $(clock_argument)" \
        -serial "file:$log" \
        -virtfs "local,mount_tag=root,$share,readonly=on,path=/" \
        -virtfs "local,mount_tag=cwd,$share,path=${cwd//,/,,}" \
        -device virtio-serial-pci,max_ports=4 \
        -chardev "file,id=out,path=$files/out" -device virtserialport,nr=1,chardev=out \
        -chardev "file,id=err,path=$files/err" -device virtserialport,nr=2,chardev=err \
        -chardev "file,id=status,path=$files/status" -device virtserialport,nr=3,chardev=status \
        3>"$work/out" 4>"$work/err" </dev/null &>"$work/qemu" &
    qemu_pid=$!
}

stop_guest() {
    [[ -z $qemu_pid ]] || kill "$qemu_pid" 2>/dev/null || true
}

# run_guest VMLINUX WORK CWD MEMORY TIME-LIMIT, with the initrd in WORK. Ends the script.
run_guest() {
    local work=$2 time_limit=$5 log=${SOFTROCE_LOG:-$2/console} status=0 started=$SECONDS
    mkfifo "$work/out" "$work/err"
    start_guest "$@" "$log"
    cat "$work/out" &
    cat "$work/err" >&2 &
    wait "$qemu_pid" || status=$?
    qemu_pid=
    wait

    [[ ! -s $work/status ]] || exit "$(<"$work/status")"
    if ((status == 124 || (status == 137 && SECONDS - started >= time_limit))); then
        echo "softroce: timed out after $time_limit s" >&2
        exit 124
    fi
    tail -qn 25 "$work/qemu" "$log" >&2 || true
    die "the guest stopped without reporting an exit status"
}
