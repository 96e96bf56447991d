"""Finds Kubernetes' programs in the user's cache, and has the missing ones downloaded."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from webhook.model.errors import UserError

VERSION_VARIABLE = "GPU_WARDEN_KUBERNETES_VERSION"
DEFAULT_VERSION = "1.34.3"

_KUBERNETES_PACKAGES = {
    "kube-apiserver": "kubernetes-server",
    "kube-controller-manager": "kubernetes-server",
    "kube-scheduler": "kubernetes-server",
    "kube-proxy": "kubernetes-node",
    "kubelet": "kubernetes-node",
    "kubectl": "kubernetes-client",
}
_OTHER_PACKAGES = {"etcd": "etcd", "helm": "kubernetes-helm", "opa": "opa"}


class ToolUnavailableError(UserError):
    """The program has no build for this platform, or could not be downloaded."""


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpu-warden"


def kubernetes_version() -> str:
    version = (os.environ.get(VERSION_VARIABLE) or DEFAULT_VERSION).removeprefix("v")
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise UserError(f'{VERSION_VARIABLE} is "{version}"; write a full version such as {DEFAULT_VERSION}')
    return version


def tool(name: str) -> Path:
    if name in _KUBERNETES_PACKAGES:
        return fetched(f"{_KUBERNETES_PACKAGES[name]}=={kubernetes_version()}", name)
    return fetched(_OTHER_PACKAGES[name], name)


def fetch_control_plane() -> None:
    for name in ("kube-apiserver", "etcd", "kubectl"):
        tool(name)


def fetched(spec: str, name: str) -> Path:
    """The path of a program in a conda-forge package, downloaded first if the cache lacks it."""
    if sys.platform == "win32":
        raise ToolUnavailableError("the control plane does not run on Windows outside WSL")
    program = cache_directory() / "tools" / re.sub("=+", "-", spec) / "bin" / name
    if _is_complete(program):
        return program
    if not find_spec("rattler"):
        raise ToolUnavailableError("py-rattler, which fetches the control plane, is not installed")
    command = [sys.executable, "-P", str(Path(__file__).with_name("download.py")), spec, str(program)]
    download = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    # The exit status proves nothing: rattler's threads may crash after the work is done.
    if not _is_complete(program):
        raise ToolUnavailableError(download.stdout.strip() or f"the download of {spec} was cut off")
    return program


def _is_complete(program: Path) -> bool:
    return (program.parents[1] / ".complete").exists() and program.exists()


if __name__ == "__main__":
    try:
        print(fetched(sys.argv[1], sys.argv[2]))
    except ToolUnavailableError as error:
        sys.exit(str(error))
