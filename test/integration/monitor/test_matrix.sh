#!/bin/bash
# Keeps the table in docs/monitors.md true: every form, by every route, under every setting.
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
        column && $2 !~ /^-/ { print $2 "|" $column }' "$srcdir/docs/monitors.md"
}

# A race need not be lost, and a kernel need not have every form.
matches_manual() {
    under "$1" "$programs/matrix" "$race_rounds" >"$scratch/seen-$1" || return
    awk -F '|' '
        NR == FNR { said[$1] = $2; next }
        { as_said = $2 == said[$1] || ($2 == "unavailable" && said[$1] != "") }
        said[$1] == "may be stale if inline" { as_said = $2 == "right" || $2 == "stale if inline" }
        !as_said { print $1 ": " $2 ", but the manual says: " said[$1]; wrong = 1 }
        { delete said[$1] }
        END { for (form in said) { print form ": not tried"; wrong = 1 } exit wrong }
        ' <(documented "$1") "$scratch/seen-$1"
}

require_monitors "the table of what each setting sees"
for setting in default strict hooks userfaultfd none manual; do
    check "the column $setting is true" matches_manual "$setting"
done
sed -n 's/^\(.*\)|unavailable$/# not possible here: \1/p' "$scratch/seen-default"
if in_guest; then
    sysctl -qw vm.nr_hugepages=0
fi
finish
