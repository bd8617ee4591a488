#!/bin/bash
# Unpacking the guest's kernel, from tiny made-up packages that are laid out as distributions' are.
# apt is the real one, with a configuration and an archive of the test's own.
# shellcheck source=test/support/tap.sh
source "$(dirname "$0")/../../support/tap.sh"

PATH=$PATH:/usr/sbin:/sbin
read -ra cc <<<"${CC:-cc}"
archive=$scratch/archive
export APT_CONFIG=$scratch/apt.conf

# A boot header that says "one setup sector, and the payload right after it"; the payload; its size.
write_image() {
    local payload=$scratch/payload
    echo "the kernel" | gzip >"$payload"
    head -c $((0x1f1)) /dev/zero && printf '\1' && head -c $((0x24c - 0x1f2)) /dev/zero
    printf '%b' "\\x$(printf %x $(($(stat -c %s "$payload") + 4)))"
    head -c $((1024 - 0x24d)) /dev/zero && cat "$payload" && printf '\13\0\0\0'
}

# package NAME DEPENDS [FILE...]: a file is a module if its name ends in .ko, and else the image.
package() {
    local tree=$scratch/trees/$1 deb=$archive/$1.deb file
    mkdir -p "$tree/DEBIAN" "$archive" && chmod 755 "$tree/DEBIAN"
    printf '%s\n' "Package: $1" 'Version: 1' 'Architecture: all' 'Maintainer: none' \
        'Description: none' ${2:+"Depends: $2"} >"$tree/DEBIAN/control"
    for file in "${@:3}"; do
        mkdir -p "$tree/${file%/*}"
        case $file in
        *.ko) "${cc[@]}" -c -x c - -o "$tree/$file" <<<'int nothing;' ;;
        *) write_image >"$tree/$file" ;;
        esac
    done
    dpkg-deb -Zgzip --build "$tree" "$deb" >/dev/null || return
    printf '%s\n' "$(<"$tree/DEBIAN/control")" "Filename: $1.deb" "Size: $(stat -c %s "$deb")" \
        "SHA256: $(sha256sum <"$deb" | cut -d ' ' -f 1)" '' >>"$archive/Packages"
}

make_archive() {
    local rxe=kernel/rdma_rxe.ko apt=$scratch/apt
    package linux-image-whole linux-image-1
    package linux-image-1 kmod boot/vmlinuz-1.0 "lib/modules/1.0/$rxe"

    package linux-image-circle 'linux-image-2, linux-modules-extra-2, linux-firmware'
    package linux-image-2 linux-modules-2 boot/vmlinuz-2.0
    package linux-image-unsigned-2 linux-modules-2 boot/vmlinuz-2.0
    package linux-modules-2 'linux-image-2 | linux-image-unsigned-2' lib/modules/2.0/kernel/veth.ko
    package linux-modules-extra-2 'linux-image-2 | linux-image-unsigned-2' "lib/modules/2.0/$rxe"

    package linux-image-split 'linux-binary-3, linux-modules-3'
    package linux-binary-3 '' usr/lib/modules/3.0/vmlinuz
    package linux-modules-3 '' "lib/modules/3.0/$rxe"

    package linux-image-no-image '' "usr/lib/modules/4.0/$rxe"
    package linux-image-no-rxe '' boot/vmlinuz-5.0 lib/modules/5.0/kernel/veth.ko
    package linux-image-empty ''

    mkdir -p "$apt"/{etc/apt/{apt.conf,preferences}.d,var/{lib/apt/lists,cache/apt/archives}/partial}
    echo "deb [trusted=yes] file:$archive ./" >"$apt/etc/apt/sources.list"
    echo "Dir \"$apt\"; Dir::State::status \"/dev/null\"; APT::Sandbox::User \"$(id -un)\";" >"$APT_CONFIG"
    apt-get -qq update
}

# fetch PACKAGE: into $scratch/PACKAGE, with the messages in $scratch/said.
fetch() {
    # shellcheck disable=SC2016 # for the inner shell to expand
    timeout 60 bash -euo pipefail -c 'source "$0"; die() { echo "$*"; exit 125; }; fetch_kernel "$@"' \
        "$srcdir/contrib/softroce/kernel.sh" "$1" "$scratch/$1" "$(mktemp -dp "$scratch")" 2>&1 |
        tee "$scratch/said"
}

# unpacks PACKAGE DOWNLOADS MODULES
unpacks() {
    fetch "$1" && grep -qx "softroce: downloading $2" "$scratch/said" &&
        [[ $(<"$scratch/$1/vmlinux") == "the kernel" && $(cd "$scratch/$1/modules" && echo *) == "$3" ]]
}

# refuses PACKAGE REASON
refuses() {
    ! fetch "$1" && grep -q "$1 $2" "$scratch/said" && [[ ! -e $scratch/$1 ]]
}

# write_release DIRECTORY PACKAGES-FILE: Debian's name, but not its signature.
write_release() {
    printf '%s\n' 'Origin: Debian' 'Label: Debian' "Date: $(date -Ru)" 'SHA256:' \
        " $(sha256sum <"$1/$2" | cut -d ' ' -f 1) $(stat -c %s "$1/$2") $2" >"$1/Release"
}

# backports_refused REASON
backports_refused() {
    # shellcheck disable=SC2016 # for the inner shell to expand
    ! LC_ALL=C timeout 60 bash -euo pipefail -c 'source "$0"; die() { echo "$*"; exit 125; }
        apt_get_as_root() { apt-get -qq "$@"; }; use_backports "$1"' \
        "$srcdir/contrib/softroce/kernel.sh" "$(mktemp -dp "$scratch")" 2>&1 | tee "$scratch/said" &&
        grep -q "$1" "$scratch/said"
}

unsigned_backports_refused() {
    local suite=$archive/dists/trixie-backports
    install -D "$archive/Packages" "$suite/main/binary-amd64/Packages"
    write_release "$suite" main/binary-amd64/Packages
    write_release "$archive" Packages
    backports_refused "$archive trixie-backports Release' is not signed"
}

if (($(command -v apt-get dpkg-deb modinfo zstd | wc -l) < 4)); then
    skip_for_lack_of "apt, kmod and zstd" "unpacking kernels"
    finish
fi
check "apt reads the made-up packages" make_archive
check "one package with everything" unpacks linux-image-whole 'linux-image-1 linux-image-whole' 101-rdma_rxe.ko
check "packages that depend on each other" unpacks linux-image-circle \
    'linux-image-2 linux-image-circle linux-modules-2 linux-modules-extra-2' '101-veth.ko 102-rdma_rxe.ko'
check "an image among the modules" unpacks linux-image-split \
    'linux-binary-3 linux-image-split linux-modules-3' 101-rdma_rxe.ko
check "no image" refuses linux-image-no-image "has no kernel image"
check "no Soft-RoCE" refuses linux-image-no-rxe "has no rdma_rxe"
check "no kernel at all" refuses linux-image-empty "is not a kernel"
check "backports without a Debian mirror" backports_refused "no Debian mirror"
check "backports come from apt's mirror, and must be signed" unsigned_backports_refused
finish
