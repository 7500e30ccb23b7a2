# The first process of the private namespaces. It seals them off, and then runs its arguments.
# $1: the id outside of a process in them. $2: the node's address.
set -eu
[ $$ = 1 ] || { echo "not in a private process namespace" >&2; exit 1; }

for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
mkdir /run/sublet-lab

# crun refuses a mix of cgroup versions.
if mountpoint -q /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi

# The machine's settings become read-only. With `bind`, a remount concerns only this mount namespace.
# Those of the network belong to this network namespace, and stay writable.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
for folder in /proc/sys $(findmnt -Rlno TARGET /sys); do mount -o remount,bind,ro "$folder"; done

# A kubelet insists on these values, so it is shown plain files that have them.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run/sublet-lab)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# There is no default route, so nothing leaves.
ip link set lo up
ip link add lab0 type bridge
ip address add "$2/24" dev lab0
ip link set lab0 up
ip route add 10.96.0.0/16 dev lab0

echo "$1" >/run/sublet-lab/entrance
shift 2

# Standard input closes when the process outside ends, however it ends. All else ends with this shell.
exec 3<&0
"$@" 3<&- &
job=$!
{ read -r _ <&3 || kill $job; } >/dev/null 2>&1 &
wait $job
