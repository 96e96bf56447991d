"""Debian root file systems, built once with debootstrap: the guest's disk and a base for the image."""

import hashlib
import os
import shutil
import subprocess

from webhook.tools.demo.tools import cache_directory

RELEASE = "trixie"
BASE_PACKAGES = ["python3", "python3-venv", "ca-certificates"]
GUEST_PACKAGES = [
    "linux-image-cloud-amd64",
    "containerd",
    "runc",
    "containernetworking-plugins",
    "iproute2",
    "iptables",
    "kmod",
    "busybox-static",
    "python3-grpcio",
    "tini",
    "tinyproxy-bin",
]

_RECIPE = hashlib.sha256(repr([RELEASE, BASE_PACKAGES, GUEST_PACKAGES]).encode()).hexdigest()[:8]
DIRECTORY = cache_directory() / f"guest-{_RECIPE}"
BASE_ROOT = DIRECTORY / "base"
DISK = DIRECTORY / "disk.ext4"
KERNEL = DIRECTORY / "vmlinuz"
INITRD = DIRECTORY / "initrd.img"
BUSYBOX = DIRECTORY / "busybox"


def run(*command, env=None):
    result = subprocess.run(
        command,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout[-4000:]}")
    return result.stdout


def make_disk(source, disk, size):
    run("mke2fs", "-q", "-t", "ext4", "-d", source, disk, size)


def build():
    if (DIRECTORY / "complete").exists():
        return
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    DIRECTORY.mkdir(parents=True)
    # Its own mount namespace: an interrupted debootstrap then leaves no /proc mounted in the cache.
    run("unshare", "--mount", "debootstrap", "--variant=minbase", RELEASE, BASE_ROOT)
    # Packages start their daemons when installed. None may start on the host.
    forbid_daemons = BASE_ROOT / "usr/sbin/policy-rc.d"
    forbid_daemons.write_text("#!/bin/sh\nexit 101\n")
    forbid_daemons.chmod(0o755)
    _install(BASE_ROOT, BASE_PACKAGES)

    guest = DIRECTORY / "guest"
    run("cp", "-a", BASE_ROOT, guest)
    _install(guest, GUEST_PACKAGES)
    shutil.copy(guest / "vmlinuz", KERNEL)
    shutil.copy(guest / "initrd.img", INITRD)
    shutil.copy(guest / "usr/bin/busybox", BUSYBOX)
    make_disk(guest, DISK, "8G")
    shutil.rmtree(guest)
    (DIRECTORY / "complete").touch()


def _install(root, packages):
    script = (
        f"apt-get update && apt-get install -y --no-install-recommends {' '.join(packages)}"
        " && apt-get clean && rm -rf /var/lib/apt/lists/* /usr/share/doc /usr/share/man /usr/share/locale"
    )
    run("chroot", root, "sh", "-c", script, env={"DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C"})
