#!/usr/bin/env bash
# Run a command, as root, on the head of a cluster that lasts as long as the command does:
# the hosts h1, h2 and h3 on a bridge, and SLURM with h1 and h2 as its nodes.
#
# All of it lives in new namespaces, with no route out. When their first process ends, however it
# ends, the kernel removes every daemon, rank, link and file of the cluster.
set -euo pipefail
if (($$ != 1)); then
    exec unshare --net --uts --ipc --pid --fork --kill-child --mount-proc "$BASH" "$0" "$@"
fi

mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
export TMPDIR=/run/tmp SLURM_CONF=/run/slurm/slurm.conf
mkdir -m 755 /run/{tmp,munge,slurm,slurm/h1,slurm/h2}
here=$(dirname "$0")
cp "$here/slurm.conf" /run/slurm
install "$here/on-host.sh" /run/on-host

hostname head
printf '127.0.0.1 localhost\n10.77.0.254 head\n' >/run/hosts
mount --bind /run/hosts /etc/hosts
ip link set lo up
ip link add switch up type bridge
ip address add 10.77.0.254/24 dev switch
for i in 1 2 3; do
    echo "10.77.0.$i h$i" >>/run/hosts
    ip netns add "h$i"
    ip link add "to-h$i" up master switch type veth peer name eth0 netns "h$i"
    ip -n "h$i" address add "10.77.0.$i/24" dev eth0
    ip -n "h$i" link set eth0 up
    ip -n "h$i" link set lo up
done

mungekey --create --keyfile /run/munge/key
munged --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
echo CgroupPlugin=cgroup/v1 >/run/slurm/cgroup.conf # skips a detection that needs systemd
slurmctld -c
/run/on-host h1 slurmd
/run/on-host h2 slurmd
until [[ $(sinfo --noheader --states idle --format %D) == 2 ]]; do
    ((SECONDS < 60)) || { tail /run/slurm/*.log >&2 && exit 1; }
    sleep 0.2
done

# Not exec: the first process must stay, to reap the daemons' orphans.
"$@"
exit
