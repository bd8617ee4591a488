#!/bin/bash
# The figures of the README and of docs/performance.md are those that the benchmark wrote.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

tree=$scratch/tree results=$scratch/results
mkdir -p "$tree/docs" "$results"

# Makes a copy of the two files, and the results that the page's own tables came from.
start_afresh() {
    cp "$srcdir/README.md" "$tree" && cp "$srcdir/docs/performance.md" "$tree/docs" &&
        awk -v results="$results" '
            /^<!-- bench: / { file = results "/" $3; next }
            !/^[|]/ { file = "" }
            file { print >file }' "$tree/docs/performance.md"
}

write_page() {
    "$srcdir/contrib/bench/write-page" "$results" "$tree"
}

is_unchanged() {
    diff "$srcdir/README.md" "$tree/README.md" && diff "$srcdir/docs/performance.md" "$tree/docs/performance.md"
}

readme_has_the_pages_figures() {
    start_afresh && write_page && is_unchanged && grep -q 'registering each time' "$tree/docs/message-cost.svg"
}

a_new_figure_reaches_both() {
    start_afresh && sed -i -E '/^\| Miss and evict/s/[^ ]+ \|$/77.77 |/' "$results/cache" && write_page &&
        grep '^| Miss and evict.* 77.77 |$' "$tree/README.md" &&
        grep '^| Miss and evict.* 77.77 |$' "$tree/docs/performance.md"
}

the_readme_names_the_peer_that_ran() {
    start_afresh && sed -i -E '1s/UCX [0-9.]+/UCX 9.9/' "$results/cache" && write_page &&
        grep '^| Work | To UCX 9.9 | To Open MPI [0-9]' "$tree/README.md"
}

# A script stands in for pinpool's contender, and gives that many samples.
compare_with_samples() {
    local contender=contrib/bench/cache/with-pinpool
    cd "$scratch" && mkdir -p "${contender%/*}" &&
        printf '#!/bin/sh\necho pinpool; for _ in %s; do read -r _ && echo 77; done\n' "$(seq -s ' ' "$1")" \
            >"$contender" && chmod +x "$contender" && "$srcdir/contrib/bench/cache/compare" --samples 3 '^same'
}

a_contender_that_dies_fails_the_run() {
    compare_with_samples 3 | grep '^| Hit, same buffer | ns | 77.0 |' &&
        ! compare_with_samples 2 2>"$scratch/error" && grep 'pinpool hung or died.*same buffer' "$scratch/error"
}

# is_refused SED_SCRIPT MESSAGE: for the cache's results after that edit.
is_refused() {
    start_afresh && sed -i "$1" "$results/cache" && ! write_page 2>"$scratch/error" &&
        grep "$2" "$scratch/error" && is_unchanged
}

check "a contender that dies fails the run" a_contender_that_dies_fails_the_run
if command -v gnuplot >/dev/null; then
    check "the README's figures are the page's, and each row has a title of its own" readme_has_the_pages_figures
    check "a new figure reaches both" a_new_figure_reaches_both
    check "the README names the peer that ran" the_readme_names_the_peer_that_ran
    check "two rows of one title are refused" is_refused '/Miss and evict/p' 'two rows'
    check "so is a run that lacks a row of the README" is_refused '/Miss and evict/d' 'no row Miss and evict'
    check "or a whole table" is_refused d 'has no table'
else
    skip_for_lack_of gnuplot "the README's figures are the page's"
fi
finish
