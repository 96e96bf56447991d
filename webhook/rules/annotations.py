"""Annotations by which a runtime or its plugins hand out devices behind the scheduler's back."""

from collections.abc import Iterator

from webhook.pod.finding import Action, Edit, Finding, Severity
from webhook.pod.model import Pod
from webhook.rules.rule import Context, rule
from webhook.rules.visible_devices import HOW_TO_ASK

# By the part of the key before any "/".
_CDI_AND_NRI = frozenset(
    (
        "cdi.k8s.io",
        "nvidia.cdi.k8s.io",
        *(
            f"{injected}.{domain}"
            for injected in ("devices", "cdi-devices", "mounts")
            for domain in ("nri.io", "noderesource.dev")
        ),
    )
)
# Honest workloads need these: GKE's GPUDirect sidecar, and CRI-O's /dev/fuse.
_PLATFORM = frozenset(("devices.gke.io", "io.kubernetes.cri-o.Devices"))


def _names_devices(key: str) -> bool:
    domain = key.partition("/")[0]
    return domain in _CDI_AND_NRI or domain in _PLATFORM


@rule("device-annotation", "CDI and NRI device annotations are removed; strict denies them", guard=True)
def device_annotation(pod: Pod, context: Context) -> Iterator[Finding]:
    for key in filter(_names_devices, pod.annotations):
        path = ("metadata", "annotations", key)
        cause = f"the annotation {key} can add devices that the Pod was not granted"
        if context.strict:
            yield Finding(Severity.DENY, None, path, cause, "remove it", advice=HOW_TO_ASK)
        elif key.partition("/")[0] in _PLATFORM:
            yield Finding(
                Severity.WARN, None, path, cause, "remove it, unless your platform's set-up calls for it"
            )
        else:
            yield Finding(
                Severity.FIX, None, path, cause, "remove it", [Edit(Action.REMOVE, path)], advice=HOW_TO_ASK
            )
