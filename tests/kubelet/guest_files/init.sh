#!/bin/sh
# The guest's whole start-up. It runs from /mnt, the disk that the test fills for each run.
set -eu
grep -q gpu-warden-guest /proc/cmdline || { echo "This script is for the QEMU guest alone." >&2; exit 1; }
export PATH=/usr/sbin:/usr/bin
trap 'busybox poweroff -f' EXIT

mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /dev/shm && mount -t tmpfs tmpfs /dev/shm
mount --make-rshared /
modprobe -a overlay bridge veth virtio_net
hostname guest
printf '127.0.0.1 localhost\n10.96.2.15 guest\n' > /etc/hosts
: > /etc/resolv.conf
ip link set lo up
ip link set eth0 up
ip address add 10.96.2.15/16 dev eth0
ip route add default via 10.96.2.2
echo 1 > /proc/sys/net/ipv4/ip_forward

# The simulated GPUs are two spare terminals: real devices, which a container may not open by default.
mknod -m 666 /dev/nvidia0 c 4 10
mknod -m 666 /dev/nvidia1 c 4 11

# What the volume that Pods share holds at first.
mkdir -p /srv/shared && cp /mnt/config.txt /srv/shared/ && chmod 777 /srv/shared

tinyproxy -d -c /mnt/tinyproxy.conf &
ctr oci spec | python3 /mnt/driver.py spec > /mnt/driver-spec.json
containerd --config /mnt/containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.5; done
for image in /mnt/images/*.tar; do ctr --namespace k8s.io images import "$image"; done

python3 /mnt/driver.py &
python3 /mnt/device_plugin.py &
/mnt/kubelet --config /mnt/kubelet.yaml --kubeconfig /mnt/kubeconfig --node-ip 10.96.2.15
