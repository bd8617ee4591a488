#!/bin/bash
# The manual keeps up with the product.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

info=$builddir/contrib/tools/info/pinpool-info

# make_variable NAME: the file names in it, one a line and without their folders.
make_variable() {
    make -s -C "$builddir" -o Makefile --eval "show: ; @printf '%s\n' \$(notdir \$($1))" show
}

exported_calls() {
    nm -D --defined-only "$builddir/.libs/libpinpool.so" | grep -o '\bpinpool_[a-z0-9_]*'
}

# page_covers NAME SECTION: it is installed, and it or the page that it points to names NAME.
page_covers() {
    local page target
    page=$(echo "$srcdir"/docs/man/*/"$1.$2")
    grep -qxF "$1.$2" "$scratch/installed" || return
    target=$(sed -n 's|^\.so man./||p' "$page")
    [[ -z $target ]] || page=${page%/*}/$target
    sed -n '/^\.SH NAME/,/^\.SH [^N]/{s/\\-/-/g;p}' "$page" | grep -qw -- "$1"
}

# have_pages SECTION LISTER...
have_pages() {
    local names name status=0
    make_variable dist_man_MANS >"$scratch/installed" && names=$("${@:2}") && [[ -n $names ]] || return
    for name in $names; do
        page_covers "$name" "$1" || { echo "$name($1) is missing"; status=1; }
    done
    return "$status"
}

references_lead_somewhere() {
    local page status=0
    while read -r page; do
        compgen -G "$srcdir/docs/man/*/$page" >/dev/null || { echo "$page is missing"; status=1; }
    done < <(sed -nE 's/\\-/-/g; s/^\.BR (pinpool[a-z_-]*) \(([1-8])\).*/\1.\2/p' \
        "$srcdir"/docs/man/*/*.[1-8] | sort -u)
    return "$status"
}

links_lead_somewhere() {
    local file link status=0
    while IFS=: read -r file link; do
        [[ -e ${file%/*}/${link#](} ]] || { echo "$file: ${link#](} is missing"; status=1; }
    done < <(grep -HoP '\]\((?![a-z]+:)[^)#]+' "$srcdir"/README* "$srcdir"/docs/*.md)
    return "$status"
}

# The defaults of the two paths are given in words. A build may lack some of those listed.
parameters_are_listed() {
    local paths='s/^(param_files|component_path) .*/\1/'
    # shellcheck disable=SC2016 # the backquotes are Markdown's
    sed -nE '/^## The parameters/,/^## Values/s/^\| `([a-z0-9_]+)` \| `?([^|`]*)`? \|.*/\1 \2/p' \
        "$srcdir/docs/parameters.md" | sed -E "$paths" | sort >"$scratch/listed"
    "$info" --all --json >"$scratch/info.json" || return
    jq -r '.parameters[] | "\(.name) \(.default)"' "$scratch/info.json" | sed -E "$paths" |
        sort >"$scratch/real"
    grep '^#define PP_LEFT_OUT_COMPONENTS' "$builddir/pinpool_config.h" |
        grep -oE 'X\([a-z]+, [a-z]+' | sed -E 's/X\((.*), (.*)/^\1_\2_/' >"$scratch/left-out"
    grep -vf "$scratch/left-out" "$scratch/listed" | diff - "$scratch/real"
}

check "each exported call has a man page" have_pages 3 exported_calls
check "the man pages refer only to pages that exist" references_lead_somewhere
check "the links between documents lead somewhere" links_lead_somewhere
if [[ -x $info ]] && command -v jq >/dev/null; then
    check "each installed tool has a man page" have_pages 1 make_variable bin_PROGRAMS
    check "docs/parameters.md lists what pinpool-info does" parameters_are_listed
else
    skip_for_lack_of "pinpool-info and jq" "the tools' pages and the list of parameters"
fi
finish
