"""The chain that brings a GPU to a container, and the Pods that make its links."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from webhook.model.gpu import names
from webhook.model.pod.model import Json, controller_of
from webhook.model.pod.unvalidated import mapping


class Link(IntEnum):
    """Each needs those before it."""

    NODE = 0
    DRIVER = 1
    TOOLKIT = 2
    CDI = 3
    FABRIC_MANAGER = 4
    MIG_MANAGER = 5
    DEVICE_PLUGIN = 6
    CARDS = 7

    @property
    def word(self) -> str:
        return self.name.lower().replace("_", "-")


class Role(NamedTuple):
    title: str
    link: Link
    pattern: str
    """For the name of the Pod's DaemonSet, or one of its naming labels."""
    vendor: str = names.NVIDIA


_ROLES = (
    Role("driver", Link.DRIVER, r"nvidia-(gpu-)?driver-(daemonset|installer)|^nvidia-driver$"),
    Role("container toolkit", Link.TOOLKIT, r"nvidia-container-toolkit"),
    Role("Fabric Manager", Link.FABRIC_MANAGER, r"nvidia-fabric-?manager"),
    Role("MIG manager", Link.MIG_MANAGER, r"nvidia-mig-manager"),
    Role("validator", Link.CARDS, r"nvidia-(operator|cuda|device-plugin)-validator"),
    Role(
        "device plugin",
        Link.DEVICE_PLUGIN,
        r"(nvidia(-gpu)?|hami|gpushare|volcano)-device-plugin(?!.*(mps-control|feature-discovery))",
    ),
    Role("device plugin", Link.DEVICE_PLUGIN, r"amdgpu-dp|amd-?gpu.*device-plugin", names.AMD),
    Role("device plugin", Link.DEVICE_PLUGIN, r"intel-gpu-plugin", names.INTEL),
)
_NAMING_LABELS = ("app", "name", "k8s-app", "app.kubernetes.io/component", "app.kubernetes.io/name")
# The standalone plugin's chart gives these DaemonSets the plugin's own labels.
_COMPANIONS = ("feature-discovery", "mps-control")
# The GPU Operator's validation Pods belong to its ClusterPolicy.
_OWNERS = ("DaemonSet", "ClusterPolicy")
VALIDATIONS = {
    "driver-validation": Link.DRIVER,
    "toolkit-validation": Link.TOOLKIT,
    "cuda-validation": Link.CARDS,
    "plugin-validation": Link.CARDS,
}
"""The GPU Operator's init containers that wait for a link, or try it."""


@lru_cache(maxsize=1024)
def _role_called(name: str) -> Role | None:
    return next((role for role in _ROLES if re.search(role.pattern, name)), None)


def role_of(pod: Json) -> Role | None:
    """None for a Pod that is no part of a GPU stack. The namespace does not matter."""
    owner = controller_of(pod["metadata"])
    if not owner or owner["kind"] not in _OWNERS or any(word in owner["name"] for word in _COMPANIONS):
        return None
    labels = mapping(pod, "metadata", "labels")
    called = (owner["name"], *(labels[key] for key in _NAMING_LABELS if key in labels))
    return next(filter(None, map(_role_called, called)), None)
