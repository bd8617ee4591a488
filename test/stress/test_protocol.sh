#!/bin/bash
# Checks protocol.pml exhaustively, and that the check notices each step that is taken out.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

verify() {
    cp "$srcdir/test/stress/protocol.pml" "$scratch" && cd "$scratch" &&
        spin "$@" -a protocol.pml && "${CC:-cc}" -w "$optimise" -DSAFETY -DNOBOUNDCHECK -o pan pan.c &&
        ./pan -n -w24 | tee verdict
}

# Optimising pays only for a search that runs to its end.
optimise=-O0

holds() {
    optimise=-O1
    verify "$@" && grep -q 'errors: 0$' verdict && ! grep -qE 'not completed|too small' verdict
}

is_violated() {
    verify "$@" && grep -q 'assertion violated' verdict
}

if ! command -v spin >/dev/null; then
    skip_for_lack_of spin "the protocol holds in every interleaving"
    finish
fi
check "the protocol holds in every interleaving" holds
check "it holds against eviction" holds -DEVICT
for step in GATE GATE_WHILE_QUEUED REPORT_AFTER LIST_BEFORE_PIN REVOKE_FIRST LOOK_AGAIN; do
    check "it does not hold without the step $step" is_violated "-DBREAK_$step"
done
finish
