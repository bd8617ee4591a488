#!/bin/bash
# The installed CMake package and C++ header, used outside the checkout and away from their prefix.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

here=$srcdir/test/integration/cmake
root="$scratch/moved here"
strict=(-Wall -Wextra -Wpedantic -Wcast-qual -Wshadow -Werror)
read -ra cc <<<"${CC:-cc}"

build_make() {
    make -s -C "$builddir" -o Makefile "$@"
}

make_variable() {
    build_make --eval "show: ; @echo '\$($1)'" show
}

prefix=$root$(make_variable prefix)
libdir=$root$(make_variable libdir)
includedir=$root$(make_variable includedir)
version=$(make_variable VERSION)

install_and_move() {
    build_make -o libpinpool.la DESTDIR="$scratch/staged" install-libLTLIBRARIES \
        install-includeHEADERS install-pkgincludeHEADERS install-nodist_cmakeDATA &&
        mv "$scratch/staged" "$root"
}

the_example_builds_and_runs() {
    cp -r "$srcdir/contrib/examples/cmake" "$scratch/example" && chmod -R u+w "$scratch/example" &&
        cd "$scratch/example" &&
        CXXFLAGS=${strict[*]} cmake -S . -B build -DCMAKE_PREFIX_PATH="$prefix" &&
        cmake --build build && ldd build/send_twice | grep -F "$libdir/libpinpool" &&
        build/send_twice | grep -x 'misses: 1, hits: 1'
}

# finds ARGUMENTS [DIRECTORY]: whether find_package does, and names the headers that were moved.
finds() {
    local project
    project=$(mktemp -d -p "$scratch")
    printf '%s\n' 'cmake_minimum_required(VERSION 3.19)' 'project(finds NONE)' \
        "find_package(pinpool $1 REQUIRED NO_DEFAULT_PATH PATHS \"${2-$libdir}/cmake\")" \
        'get_target_property(headers pinpool::pinpool INTERFACE_INCLUDE_DIRECTORIES)' \
        "file(READ \"\${headers}/pinpool.hpp\" text)" >"$project/CMakeLists.txt"
    cmake -S "$project" -B "$project/build"
}

versions_are_matched() {
    finds 0.1 && finds "$version EXACT" && finds "0.1...$version" &&
        ! finds 99 && ! finds "0.1 EXACT" && ! finds "0.1...<$version"
}

components_are_matched() {
    finds "OPTIONAL_COMPONENTS nonesuch" && ! finds "COMPONENTS nonesuch" &&
        { [[ ! -f $includedir/pinpool/uring.h ]] || finds "COMPONENTS uring"; }
}

is_found_through_a_link() {
    ln -s "$libdir" "$scratch/lib" && finds "" "$scratch/lib"
}

# runs FILE COMPILER...
runs() {
    "${@:2}" "${strict[@]}" -I"$includedir" "$here/$1" -L"$libdir" -lpinpool -o "$scratch/program" &&
        LD_LIBRARY_PATH=$libdir "$scratch/program"
}

check "it installs" install_and_move
check "C takes const buffers" runs const_buffers.c "${cc[@]}" -std=c99
if ! command -v c++ >/dev/null || ! command -v cmake >/dev/null; then
    skip_for_lack_of "cmake and a C++ compiler" "the CMake package and the C++ header"
    finish
fi
check "so does C++" runs const_buffers.c c++ -std=c++11 -x c++
check "the C++ owners release and close once" runs owners.cpp c++ -std=c++17 -Wold-style-cast
check "a CMake project in C++ builds and runs" the_example_builds_and_runs
check "versions are matched" versions_are_matched
check "components are matched" components_are_matched
check "the package is found through a link to its folder" is_found_through_a_link
finish
