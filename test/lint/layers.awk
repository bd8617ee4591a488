# The layers of the library, for the checks of includes and of calls. Paths start at the top folder.

function layer(path) {
    if (path ~ /^opal\/include\//) return 0
    if (path ~ /^opal\//) return 1
    if (path ~ /^mca\/base\//) return 2
    if (path ~ /^mca\/(budget|kind|monitor|pin)\//) return 3
    if (path ~ /^mca\/rcache\//) return 4
    if (path ~ /^mca\/allocator\//) return 5
    if (path ~ /^mca\/mpool\//) return 6
    return 7
}

# Why one file may not use another, or "" if it may.
function objection(user, used,    from, to) {
    split(user, from, "/")
    split(used, to, "/")
    if (layer(used) > layer(user))
        return "a higher layer"
    if (layer(used) == 3 && layer(user) == 3 && from[2] != to[2])
        return "another folder of the same layer"
    # The public calls of one way to pin, such as pinpool_verbs_open(), open a pool on its device.
    if (to[2] == "pin" && user ~ "^mca/mpool/base/" to[3] "(\\.c)?$")
        return ""
    if (to[2] ~ /^(kind|monitor|mpool|pin)$/ && to[3] != "base" &&
        (from[2] != to[2] || from[3] != to[3]))
        return "the inside of a component"
    return ""
}
