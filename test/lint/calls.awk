# Prints the calls that break the layers. Needs layers.awk. Each line of input is
#
#     defines FILE SYMBOL    an object has this function or variable
#     inlines FILE SYMBOL    a header has this function
#     uses FILE SYMBOL       an object or an inline function refers to it
#     names FILE SYMBOL      a .c file's text has it, which counts only for an inline function
#
# x.c and x.h are one file here. Taking an address counts as a call; calling a pointer does not.

function stem(path) {
    sub(/\.[ch]$/, "", path)
    return path
}

function add_call(user, symbol,    from, to) {
    from = stem(user)
    to = stem(home[symbol])
    if (from == to)
        return
    # The catalog of built-in components names their descriptors, and nothing else of theirs.
    if (objection(from, to) && !(symbol ~ /^pinpool_.*_component$/ && layer(to) <= layer(from)))
        fault(user " calls " symbol " in " home[symbol] ": " objection(from, to))
    calls++
}

function fault(text) {
    print text | "LC_ALL=C sort"
    faults++
}

$1 == "defines" || $1 == "inlines" { home[$3] = $2 }
$1 == "inlines" { is_inline[$3] = 1 }
$1 == "uses" { uses[$2, $3] = 1 }
$1 == "names" { names[$2, $3] = 1 }

END {
    for (key in names) {
        split(key, pair, SUBSEP)
        if (pair[2] in is_inline)
            uses[key] = 1
    }
    for (key in uses) {
        split(key, pair, SUBSEP)
        if (pair[2] in home)
            add_call(pair[1], pair[2])
    }
    close("LC_ALL=C sort")
    exit faults || !calls
}
