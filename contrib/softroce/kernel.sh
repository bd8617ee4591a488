# shellcheck shell=bash
# Gets the host's tools and the guest's kernel from apt. The kernel is unpacked, never installed.

# shellcheck source-path=SCRIPTDIR source=backports.sh
source "$(dirname "${BASH_SOURCE[0]}")/backports.sh"

apt_options=() # for the calls that look for the kernel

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

# The dependencies that may hold the image or modules. Of alternatives, it takes the first.
kernel_dependencies() {
    LC_ALL=C apt-cache "${apt_options[@]}" depends "$1" | awk '
        $1 ~ /^[|]?Depends:$/ && !is_alternative && $2 ~ /^linux-(image|binary|modules)-/ { print $2 }
        $1 ~ /:$/ { is_alternative = $1 ~ /^[|]/ }'
}

# The package and all of those under it, each once: Ubuntu's depend on each other.
kernel_packages() {
    local names=("$1") next name
    for ((next = 0; next < ${#names[@]}; next++)); do
        for name in $(kernel_dependencies "${names[next]}"); do
            [[ " ${names[*]} " == *" $name "* ]] || names+=("$name")
        done
    done
    printf '%s\n' "${names[@]}" | LC_ALL=C sort
}

unpack_packages() {
    local package=$1 tree=$2 names deb
    apt-cache "${apt_options[@]}" show "$package" &>/dev/null || apt_get_as_root update || true
    apt-cache "${apt_options[@]}" show "$package" &>/dev/null || die "apt does not know $package"
    mapfile -t names < <(kernel_packages "$package")
    echo "softroce: downloading ${names[*]}"
    mkdir -p "$tree/usr/lib/modules"
    ln -s usr/lib "$tree/lib"
    (cd "$tree" && apt-get "${apt_options[@]}" -qq -o APT::Sandbox::User="$(id -un)" download "${names[@]}") ||
        die "could not download $package (try apt-get update)"
    for deb in "$tree"/*.deb; do
        dpkg-deb --fsys-tarfile "$deb" | tar -xC "$tree" --keep-directory-symlink ||
            die "cannot unpack ${deb##*/}"
    done
}

# find_image TREE VERSION: it is in boot, or in newer packages among the modules.
find_image() {
    local image
    for image in "$1/boot/vmlinuz-$2" "$1/lib/modules/$2"/vmlinuz*; do
        [[ -f $image ]] && echo "$image" && return
    done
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

# with_dependencies DIRECTORY NAME...: the modules' files, each after those that it needs. Some are
# built in or absent, depending on the kernel. depmod would spend most of a minute on all the others.
with_dependencies() {
    local name file needs
    for name in "${@:2}"; do
        file=$(find "$1" -name "${name//[-_]/[-_]}.ko*" -print -quit)
        [[ $file ]] || continue
        IFS=, read -ra needs <<<"$(modinfo -F depends "$file" 2>/dev/null)"
        with_dependencies "$1" "${needs[@]}"
        echo "$file"
    done
}

# Numbers the modules in load order.
extract_modules() {
    local directory=$1 target=$2 name file number=100
    with_dependencies "$directory" virtio_pci virtio_console 9pnet_virtio 9p veth crc32_generic \
        rdma_rxe rdma_ucm siw udmabuf | awk '!seen[$0]++' | while read -r file; do
        number=$((number + 1)) name=${file##*/}
        zstd -qdcf "$file" >"$target/$number-${name%.ko*}.ko"
    done
}

fetch_kernel() {
    local package=$1 target=$2 tree=$3/tree version image
    unpack_packages "$package" "$tree"
    version=$(ls "$tree/lib/modules")
    [[ -d $tree/lib/modules/${version:-none} ]] || die "$package is not a kernel"
    image=$(find_image "$tree" "$version") || die "$package has no kernel image"
    rm -rf "$target.part"
    mkdir -p "$target.part/modules"
    extract_elf "$image" >"$target.part/vmlinux" || die "cannot unpack $package"
    extract_modules "$tree/lib/modules/$version" "$target.part/modules"
    compgen -G "$target.part/modules/*-rdma_rxe.ko" >/dev/null || die "$package has no rdma_rxe"
    mv "$target.part" "$target"
    rm -rf "$tree"
}

# provide_kernel PACKAGE TARGET TOOL-LIST SCRATCH NEWER: sees that TARGET holds vmlinux and modules/.
provide_kernel() {
    local package=$1 target=$2 tools=$3 scratch=$4 newer=$5
    [[ $package =~ ^[a-z0-9][a-z0-9.+-]*$ ]] || die "SOFTROCE_KERNEL is not a package's name"
    [[ $(dpkg --print-architecture 2>/dev/null) == amd64 ]] ||
        die "needs x86-64 Debian or Ubuntu: the guest runs this machine's programs on apt's kernel"
    mkdir -p "${target%/*}" || die "cannot create ${target%/*}; set XDG_CACHE_HOME"
    {
        flock 9
        install_tools "$tools"
        [[ ! -d $target ]] || return 0
        ((!newer)) || use_backports "$scratch/apt"
        fetch_kernel "$package" "$target" "$scratch"
    } 9>"${target%/*}/lock"
}
