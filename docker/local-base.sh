#!/usr/bin/env bash
# Run a command with BASE set to a buildah image that needs no registry: this machine's Debian
# release, from its own mirror, with its pip index and certificates.
#
# The store is in memory, in new namespaces, so nothing outlasts the command however it ends.
set -euo pipefail
release=$(. /etc/os-release && echo "${VERSION_CODENAME:-}")
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" 'Label: Debian' |
    sed -n 1p) || true
if [[ -z $mirror || $EUID != 0 ]]; then
    echo "Set BASE to a Debian image, or run this as root on Debian after apt-get update." >&2
    exit 2
fi
if (($$ != 1)); then
    exec unshare --pid --fork --kill-child --mount-proc "$BASH" "$0" "$@"
fi

mount -t tmpfs tmpfs /dev/shm
export TMPDIR=/dev/shm CONTAINERS_STORAGE_CONF=/dev/shm/storage.conf
export BUILDAH_ISOLATION=chroot BASE=localhost/base
grep -qw overlay /proc/filesystems && driver=overlay || driver=vfs
printf '[storage]\ndriver="%s"\ngraphroot="/dev/shm/store"\nrunroot="/dev/shm/run"\n' "$driver" \
    >"$CONTAINERS_STORAGE_CONF"

root=/dev/shm/root
echo "Bootstrapping Debian $release."
unshare --mount debootstrap --variant=minbase "$release" $root "$mirror" >/dev/shm/log ||
    { tail /dev/shm/log >&2 && exit 1; }
rm $root/var/cache/apt/archives/*.deb

# The first of a name is the environment's, which outranks the files.
settings=$(python3 -m pip config list | sed -E "s/^[^.]*\.//; s/='(.*)'$/=\1/" | awk -F= '!seen[$1]++')
bundle=$(sed -n 's/^cert=//p' <<<"$settings")
cp "${bundle:-/etc/ssl/certs/ca-certificates.crt}" $root/etc/pip-ca.crt
printf '[global]\ncert=/etc/pip-ca.crt\n' >$root/etc/pip.conf
sed -nE '/^(index-url|trusted-host|proxy|(default-)?timeout)=/p' <<<"$settings" >>$root/etc/pip.conf

container=$(buildah from scratch)
buildah add --quiet "$container" $root /
buildah commit --quiet --rm "$container" "$BASE"
rm -r --one-file-system $root

# Not exec: the first process must stay, to reap orphans.
"$@"
exit
