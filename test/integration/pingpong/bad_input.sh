#!/bin/bash
# pinpool-pingpong with bad options, and with peers on loopback that do not keep to the protocol.
# shellcheck source=test/integration/pingpong/common.sh
source "$(dirname "$0")/common.sh"

# refuses PATTERN ARGUMENT...
refuses() {
    gives 2 "${@:2}"
    says "^pinpool-pingpong: .*$1"
    [[ ! -s $out ]] || fail "something went to stdout"
}

refuses_bad_options() {
    local size
    for size in 0 -1 abc 4k:1k 1k: :1k 1:2:3 17g 99999999999999999999 ''; do
        refuses '--size takes' --size "$size"
    done
    refuses '--buffers takes a number from 1' --buffers 0
    refuses '--iterations takes' --iterations many
    refuses '--pairs takes a number from 1 to 256' --pairs 257
    refuses '--late-peers takes' --late-peers -1
    refuses '--mode takes' --mode fast
    refuses '--timeout takes' --timeout 0
    refuses '--port takes' --listen --port 65536
    refuses '--size needs a value' --size
    refuses '--churn takes no value' --churn=yes
    refuses '--mca takes a name and a value' --mca mpool
    refuses '--mca takes a name and a value' --mca mpool --json
    refuses '--mca takes a name and a value' --mca mpool=rdma x
    refuses '--fast is not an option' --fast
    refuses '-x is not an option' -x
    refuses '"\\x1b\[2J" is not an option' $'\e[2J'
    refuses 'exclude each other' --listen --connect 127.0.0.1
    refuses '--size is for the side that connects' --listen --size 1k
    refuses '--pairs starts processes on this machine' --connect 127.0.0.1 --pairs 2
    refuses '--port goes with' --port 1
    refuses '--max-memory goes with' --max-memory 1g
}

explains_what_cannot_run() {
    gives 1 --json --mca mpool $'no"such\e'
    holds '.ok == false and .setup == null and .rows == [] and (.error | test("no\"such"))'
    gives 1 --listen --port 0 --mca mpool nosuch
    says nosuch
    gives 1 --size 16g --buffers 1m
    says 'lower --size or --buffers'
    unprivileged "$memlock" "$program" --size 1 --iterations 1 >/dev/full 2>"$err" && exit 1
    says 'cannot write the results'
}

documents_every_option() {
    local option
    gives 0 --help
    while read -r option; do
        says "--$option\\b" "$out"
        grep -qF -- "--$option" "$srcdir/docs/troubleshooting.md" || fail "the docs lack --$option"
        grep -qF -- "\\-\\-${option//-/\\-}" "$srcdir/docs/man/pingpong/pinpool-pingpong.1" ||
            fail "the man page lacks --$option"
    done < <(sed -nE 's/^ +\{"([a-z-]+)", [a-z]+_argument.*/\1/p' "$srcdir/contrib/tools/pingpong/options.c")
    [[ $(grep -c '_argument,' "$srcdir/contrib/tools/pingpong/options.c") -gt 10 ]]
}

# The protocol's big-endian words.
words() { printf '%b' "$(printf '%016x' "$@" | sed 's/../\\x&/g')"; }
hello() { printf pingpong && words "$1" "$2" 0 0; }
# batch ROUNDS SIZE BUFFERS MODE
batch() { hello 1 0 && words "$1" 0 0 "$2" "$3" "$4" 0; }
zeros_for_a_message() { batch 1 8 1 0 && words 0 && words 0 0 0 0 0 0 0; }

# listener_hears PATTERN COMMAND...: from a peer that sends what the command prints.
listener_hears() {
    start_listener --mca pin mlock --timeout 2
    says '^Listening on 127.0.0.1 ' "$scratch/listener.err"
    "${@:2}" >"$scratch/script"
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    cat "$scratch/script" >&3
    ends_with 1 "$listener"
    says "$1" "$scratch/listener.err"
}

# initiator_hears PATTERN COMMAND...: likewise.
initiator_hears() {
    rm -f "$scratch/port"
    "${@:2}" | "$builddir/test/integration/pingpong/scripted_peer" >"$scratch/port" &
    await "$scratch/port" '^[0-9]+$'
    gives 1 --connect 127.0.0.1 --port "$(<"$scratch/port")" --mca pin mlock --size 8 \
        --iterations 1 --mode cached
    says "$1"
    wait
}

# A round of zeros, and a tally that claims this many bytes as verified and as wrong.
reply() { printf R && words 0 "$1" "$2" 0 0 0 0 0 0 0; }
replies() { hello 1 0 && reply "$@" && reply "$@"; }
out_of_step() { hello 1 0 && printf X; }

check "bad options" refuses_bad_options
check "runs that cannot work" explains_what_cannot_run
check "every option is documented" documents_every_option
check "another protocol" listener_hears 'not a pinpool-pingpong' printf 'GET / HTTP/1.1 %40s' ''
check "another version" listener_hears 'version 2' hello 2 0
check "another transport" listener_hears 'peer sends over RDMA' hello 1 1
check "a size of 2^64 - 1" listener_hears 'message size' batch 1 -1 1 0
check "no buffers" listener_hears 'number of buffers' batch 1 8 0 0
check "an unknown mode" listener_hears 'the mode' batch 1 8 1 3
check "too much memory" listener_hears 'max-memory is 4 GiB' batch 1 $((1 << 30)) 1000 0
check "half a hello" listener_hears 'silent for 2 s' printf ping
check "wrong bytes fail a listener" listener_hears '8 of 8 bytes were wrong' zeros_for_a_message
check "wrong bytes fail an initiator" initiator_hears 'of 32 bytes were wrong' replies 8 0
check "a listener verifies too little" initiator_hears 'bytes that it verified' replies 7 0
check "a count that would wrap" initiator_hears 'bytes that were wrong' replies 8 -8
check "a listener out of step" initiator_hears 'out of step' out_of_step
finish
