# shellcheck shell=bash
# Gets the host's tools and the guest's kernel from apt. The kernel is unpacked, never installed.

apt_get_as_root() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

default_kernel_package() {
    if grep -qsE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; then
        echo linux-image-generic
    else
        echo linux-image-amd64
    fi
}

install_tools() {
    local list=$1 name missing=()
    while read -r name; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] ||
            missing+=("$name")
    done <"$list"
    ((${#missing[@]})) || return 0
    echo "softroce: installing ${missing[*]}"
    apt_get_as_root update || true
    apt_get_as_root install -y --no-install-recommends "${missing[@]}" ||
        die "could not install ${missing[*]}"
}

# The package and those under it that hold the image or modules; Ubuntu has three of them.
kernel_packages() {
    local name
    echo "$1"
    apt-cache depends "$1" |
        awk '$1 == "Depends:" && $2 ~ /^linux-(image|binary|modules)-/ { print $2 }' |
        while read -r name; do kernel_packages "$name"; done
}

unpack_packages() {
    local package=$1 tree=$2 names deb
    apt-cache show "$package" &>/dev/null || apt_get_as_root update || true
    apt-cache show "$package" &>/dev/null || die "apt does not know $package"
    read -ra names <<<"$(kernel_packages "$package" | sort -u | xargs)"
    echo "softroce: downloading ${names[*]}"
    mkdir "$tree"
    (cd "$tree" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${names[@]}") ||
        die "could not download $package (try apt-get update)"
    for deb in "$tree"/*.deb; do dpkg -x "$deb" "$tree"; done
    [[ -d $tree/lib ]] || ln -s usr/lib "$tree/lib"
}

# QEMU can enter the plain ELF kernel (PVH), which spares an emulated decompression. The x86 boot
# header says where the compressed ELF lies; zstd reads xz and gzip too.
extract_elf() {
    local image=$1 sectors offset length
    read -r sectors <<<"$(od -An -tu1 -j $((0x1f1)) -N1 "$image")"
    read -r offset length <<<"$(od -An -tu4 -j $((0x248)) -N8 "$image")"
    dd if="$image" status=none bs=1M iflag=skip_bytes,count_bytes \
        skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4)) | zstd -qdc
}

# Numbers the modules in load order. Some are built in or absent, depending on the kernel.
extract_modules() {
    local tree=$1 version=$2 target=$3 name file number=100
    depmod -b "$tree" "$version"
    for name in virtio_pci virtio_console 9pnet_virtio 9p veth crc32_generic rdma_rxe rdma_ucm siw; do
        modprobe -C /dev/null -d "$tree" -S "$version" --show-depends "$name" 2>/dev/null || true
    done | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r file; do
        number=$((number + 1)) name=${file##*/}
        zstd -qdcf "$file" >"$target/$number-${name%.ko*}.ko"
    done
}

fetch_kernel() {
    local package=$1 target=$2 tree=$3/tree version
    unpack_packages "$package" "$tree"
    version=$(ls "$tree/lib/modules") || die "$package is not a kernel"
    rm -rf "$target.part"
    mkdir -p "$target.part/modules"
    extract_elf "$tree/boot/vmlinuz-$version" >"$target.part/vmlinux" || die "cannot unpack $package"
    extract_modules "$tree" "$version" "$target.part/modules"
    compgen -G "$target.part/modules/*-rdma_rxe.ko" >/dev/null || die "$package has no rdma_rxe"
    mv "$target.part" "$target"
    rm -rf "$tree"
}

# provide_kernel PACKAGE TARGET TOOL-LIST SCRATCH: sees that TARGET holds vmlinux and modules/.
provide_kernel() {
    local package=$1 target=$2 tools=$3 scratch=$4
    [[ $package =~ ^[a-z0-9][a-z0-9.+-]*$ ]] || die "SOFTROCE_KERNEL is not a package's name"
    [[ $(dpkg --print-architecture 2>/dev/null) == amd64 ]] ||
        die "needs x86-64 Debian or Ubuntu: the guest runs this machine's programs on apt's kernel"
    mkdir -p "${target%/*}" || die "cannot create ${target%/*}; set XDG_CACHE_HOME"
    {
        flock 9
        install_tools "$tools"
        [[ -d $target ]] || fetch_kernel "$package" "$target" "$scratch"
    } 9>"${target%/*}/lock"
}
