#!/bin/sh
# Creates ./configure. Every Makefile.am and configure.m4 below the top is found here and joins
# one non-recursive build, so adding a folder edits no other.
set -eu
cd "$(dirname "$0")"

fragments() {
    find opal mca contrib test docs -name "$1" | LC_ALL=C sort
}

fragments Makefile.am | sed 's/^/include /' >config/folders.am
fragments configure.m4 | sed 's/.*/m4_include([&])/' >config/folders.m4
mkdir -p config/m4
autoreconf --install
