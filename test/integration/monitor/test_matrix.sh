#!/bin/bash
# Keeps the table in docs/memory-changes.md true: every form, by every route, under every setting.
# shellcheck source=test/integration/monitor/common.sh
source "$(dirname "$0")/common.sh"

race_rounds=400
if in_guest; then
    race_rounds=10
    sysctl -qw vm.nr_hugepages=24
fi

# documented SETTING: its column, as lines of "form|cell".
documented() {
    awk -F ' *[|] *' -v setting="$1" '
        { gsub(/[`*]/, "") }
        !/^[|]/ { column = 0 }
        $2 == "Change" { for (i = 3; i < NF; i++) if ($i == setting) column = i; next }
        column && $2 !~ /^-/ { print $2 "|" $column }' "$srcdir/docs/memory-changes.md"
}

kernel_is_before() {
    [[ $(printf '%s\n' "$(uname -r)" "$1" | sort -V | head -n 1) != "$1" ]]
}

# The rows that this machine may be unable to try. Every other row must give a result.
excused() {
    (($(awk '/^HugePages_Free/ { print $2 }' /proc/meminfo) >= 20)) || echo "MAP_FIXED with MAP_HUGETLB"
    kernel_is_before 5.7 && echo MREMAP_DONTUNMAP
    kernel_is_before 5.18 && printf '%s\n' MADV_DONTNEED_LOCKED posix_madvise
    # io_uring refused to pin files and SysV segments.
    kernel_is_before 6.5 && printf '%s\n' "MADV_DONTNEED on .data" "truncating a privately mapped file" \
        "truncating one that lies over static data" shmdt "shmdt, vouched for"
    kernel_is_before 6.13 && printf '%s\n' MADV_GUARD_INSTALL process_madvise
    return 0
}

# matches_manual SETTING ROUNDS|meddled.
matches_manual() {
    under "$1" "$programs/matrix" "$2" >"$scratch/seen-$1" || return
    awk -F '|' -v meddled="$([[ $2 == meddled ]] && echo 1)" '
        FILENAME == ARGV[1] { excused[$1] = 1; next }
        FILENAME == ARGV[2] { if (!meddled || $1 !~ /^race|of pinpool_alloc/) said[$1] = $2; next }
        { as_said = $2 == said[$1] || ($2 == "unavailable" && $1 in excused) }
        !as_said { print $1 ": " $2 ", but the manual says: " said[$1]; wrong = 1 }
        { delete said[$1] }
        END { for (form in said) { print form ": not tried"; wrong = 1 } exit wrong }
        ' <(excused) <(documented "$1") "$scratch/seen-$1"
}

never_stale_by_default() {
    grep -q '|right$' "$scratch/seen-default" && ! grep -E '[|].*(stale|broken)' "$scratch/seen-default"
}

require_pins "the table of what each setting sees"
for setting in default hooks none manual; do
    check "the column $setting is true" matches_manual "$setting" "$race_rounds"
done
check "nothing is stale by default" never_stale_by_default
sed -n 's/^\(.*\)|unavailable$/# not possible here: \1/p' "$scratch/seen-default"
if kernel_is_before 5.5; then
    skip_for_lack_of "seccomp's user notification" "a miss in the middle of each change"
elif ! in_guest; then
    for setting in default hooks; do
        check "the column $setting is true with a miss in the middle of each change" \
            matches_manual "$setting" meddled
    done
fi
if in_guest; then
    sysctl -qw vm.nr_hugepages=0
fi
finish
