# shellcheck shell=bash
# Points apt at Debian's backports, for a kernel that is newer than the host's release has. The
# sources and lists are in a directory of their own, so the host's apt never learns of them.

backports_suite=trixie-backports
debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# The mirror from which apt gets Debian's own packages. Security updates have another label.
debian_mirror() {
    # shellcheck disable=SC2016 # for apt to expand
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | awk 'NR == 1'
}

# apt reads this after the host's configuration, whose proxy and the like still apply.
write_apt_configuration() {
    local dir=$1
    printf '%s "%s";\n' Dir::Etc::SourceList "$dir/sources.list" Dir::Etc::SourceParts "$dir/empty" \
        Dir::Etc::Preferences /dev/null Dir::Etc::PreferencesParts "$dir/empty" \
        Dir::State::Lists "$dir/lists" Dir::State::status /dev/null Dir::Cache "$dir" \
        Dir::Cache::pkgcache pkgcache.bin Dir::Cache::srcpkgcache '' \
        APT::Sandbox::User "$(id -un)" Acquire::AllowInsecureRepositories false
    printf '#clear %s;\n' APT::Default-Release APT::Update
}

# use_backports DIR: from now on, apt_options makes apt see only the backports.
use_backports() {
    local dir=$1 mirror
    [[ $(debian_mirror) ]] || apt_get_as_root update || true
    mirror=$(debian_mirror)
    [[ $mirror ]] || die "the newer kernel is Debian's, and apt uses no Debian mirror here"
    mkdir -p "$dir/lists/partial" "$dir/empty"
    echo "deb [arch=amd64 target=Packages signed-by=$debian_keyring] $mirror $backports_suite main" \
        >"$dir/sources.list"
    write_apt_configuration "$dir" >"$dir/apt.conf"
    apt_options=(-c "$dir/apt.conf")
    apt-get "${apt_options[@]}" -qq --error-on=any update ||
        die "could not read $backports_suite, or not verify its signature"
}
