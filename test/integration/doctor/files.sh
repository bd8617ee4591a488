#!/bin/bash
# limits.conf and units as people type them.
# shellcheck source=test/integration/doctor/common.sh
. "$(dirname "$0")/common.sh"

# limits_conf LINE...: on a machine whose login has 64 KiB.
limits_conf() {
    [[ ${last_pid-} ]] || ssh_login 64K
    put /etc/security/limits.conf "$@"
    examine 1
}

unit() {
    [[ ${last_pid-} ]] || service app.service app 64K
    put /etc/systemd/system/app.service "$@"
    examine 1
}

test_limits_conf_forms_that_work() {
    local line
    for line in '* - memlock unlimited' '* - memlock -1' '* - memlock infinity # for RDMA' \
        $'  alice\t-   MEMLOCK  Unlimited ' '@rdma - memlock 4000000' '1000: - memlock unlimited' \
        '@:120 - memlock unlimited' $'* - memlock 4000000\r'; do
        limits_conf "$line"
        says 'limits.conf:1 is right'
        lacks 'This line'
    done
}

test_a_suffix_is_dropped() {
    limits_conf '' '* - memlock 64G'
    says 'limits.conf:2: * - memlock 64G' 'is read as 64 KiB' 'Write: * - memlock 67108864' \
        'sets 64 KiB from /etc/security/limits.conf:2'
    limits_conf '* - memlock 64 GB'
    says 'is read as 64 KiB' 'Write: * - memlock 67108864'
}

test_limits_conf_forms_that_are_ignored() {
    local line
    for line in '* - memlock unlimted' '* - memlock "unlimited"' $'* - memlock unlimited\r' \
        '* memlock unlimited' '* both memlock unlimited' '* - memlok unlimited' '* - memlock=unlimited' \
        $'\xef\xbb\xbf* - memlock unlimited' '*,-,memlock,unlimited' $'* \xe2\x80\x93 memlock unlimited' \
        $'*\xc2\xa0-\xc2\xa0memlock\xc2\xa0unlimited' '"*" - memlock unlimited' '* - memlock unlimited ; x'; do
        limits_conf "$line"
        says 'as it was meant' 'limits.conf:1: ' 'is ignored' 'Write: * - memlock unlimited'
        lacks 'is right'
    done
}

test_a_correction_keeps_the_user_or_group() {
    limits_conf '"alice" - memlock unlimited' '%rdma - memlock unlimited'
    says 'Write: alice - memlock unlimited' 'Write: @rdma - memlock unlimited'
}

test_limits_conf_from_other_systems() {
    limits_conf $'# for RDMA\r* - memlock unlimited\r'
    says 'carriage return alone'
    echo '* - memlock unlimited' | iconv -t UTF-16 >"$machine/etc/security/limits.conf"
    examine 1
    says UTF-16
}

test_one_side_alone_is_not_enough() {
    limits_conf '* SOFT MEMLOCK Unlimited'
    says 'cut down to the hard one' 'Write: * - memlock unlimited'
    limits_conf '* hard memlock unlimited'
    says 'raises only the hard limit'
}

test_precedence() {
    limits_conf 'alice - memlock 64' '@rdma - memlock unlimited'
    says 'limits.conf:2: ' 'overridden by /etc/security/limits.conf:1'
    limits_conf '@rdma - memlock unlimited' '* - memlock 64'
    says 'limits.conf:1 is right'
    put /etc/security/limits.d/a.conf '* - memlock 64'
    limits_conf '* - memlock unlimited'
    says 'overridden by /etc/security/limits.d/a.conf:1' 'Change /etc/security/limits.d/a.conf:1'
}

test_lines_that_do_not_apply() {
    limits_conf '@staff - memlock unlimited' 'Alice - memlock unlimited' '#* - memlock unlimited'
    says 'not in that group' 'another user' 'commented out'
    limits_conf 'alice -' '* - memlock unlimited'
    says 'limits.conf:1 exempts'
    put /etc/security/limits.d/rdma '* - memlock unlimited'
    limits_conf
    says 'limits.d/rdma:1' 'must end in .conf'
}

test_debian_leaves_root_out() {
    ssh_login 64K
    uid=0
    process 920 bash 64K
    put /etc/os-release ID=ubuntu ID_LIKE=debian
    limits_conf '* - memlock unlimited'
    says 'leave root out' 'root - memlock unlimited'
    put /etc/os-release ID=rocky
    limits_conf '* - memlock unlimited'
    says 'is right'
}

test_a_misread_line_is_shown_even_where_the_limit_is_fine() {
    ssh_login unlimited
    put /etc/security/limits.conf '* - memlock 64G'
    examine 0
    says 'is read as 64 KiB'
}

test_unit_forms_that_work() {
    local line
    for line in LimitMEMLOCK=infinity $' LimitMEMLOCK = infinity\r' LimitMEMLOCK=1.5G \
        LimitMEMLOCK=2G:infinity 'LimitMEMLOCK=1G 512M'; do
        unit '[Service]' "$line"
        says 'app.service:2 is right, but not in force'
        lacks 'This line'
    done
    unit '[Service]' LimitMEMLOCK=64M
    says 'gets it from /etc/systemd/system/app.service:2'
}

test_unit_forms_that_are_ignored() {
    local line
    for line in 'LimitMEMLOCK='{'infinity # comment',unlimited,'"infinity"',Infinity,-1,1G:8M,} \
        {LimitMemlock,LimitMEMLOK,DefaultLimitMEMLOCK}=infinity; do
        unit '[Service]' "$line"
        says 'app.service:2: ' 'is ignored' 'Write: LimitMEMLOCK=infinity'
    done
    for line in LimitMEMLOCK=64{m,MB}; do
        unit '[Service]' "$line"
        says 'is ignored' 'Write: LimitMEMLOCK=64M'
    done
    unit '[Service]' '[Install]' LimitMEMLOCK=infinity
    says 'below a line [Service]'
    unit '[Service]' "ExecStart=/bin/app \\" LimitMEMLOCK=infinity
    says backslash
}

test_a_unit_counts_in_bytes() {
    unit '[Service]' LimitMEMLOCK=82000
    says 'is read as 80.07 KiB' 'Write: LimitMEMLOCK=82000K'
}

test_drop_ins_apply_in_the_order_of_their_names() {
    service db@1.service db 64K
    put /usr/lib/systemd/system/db@.service '[Service]' LimitMEMLOCK=1M
    put /etc/systemd/system/db@1.service.d/10.conf '[Service]' LimitMEMLOCK=infinity
    put /usr/lib/systemd/system/db@1.service.d/10.conf '[Service]' LimitMEMLOCK=2M
    put /run/systemd/system/db@.service.d/20.conf '[Service]' LimitMEMLOCK=64K
    put /etc/systemd/system/db@1.service.d/30.txt '[Service]' LimitMEMLOCK=infinity
    examine 1
    says 'gets it from /run/systemd/system/db@.service.d/20.conf:2' 'is overridden by' 'must end in .conf'
    lacks /usr/lib
}

run_tests
