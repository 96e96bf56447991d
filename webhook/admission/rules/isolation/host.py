"""Mounts and namespaces that open the node, and with it the node's GPUs."""

from collections.abc import Iterable, Iterator

from webhook.admission.rules.isolation.audience import general_purpose
from webhook.admission.rules.isolation.grants import offered_gpus, resource_to_ask_for
from webhook.admission.rules.isolation.privilege_uses import host_paths
from webhook.admission.rules.rule import Context, rule
from webhook.model.gpu import names
from webhook.model.gpu.bypasses import GPU_DEVICES, MARKER_FOLDER, exposed_by
from webhook.model.pod.file_paths import cleaned
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import EPHEMERAL, Container, FieldPath, Pod, once
from webhook.model.policy.patterns import matches

_MARKER_NAME = MARKER_FOLDER.rpartition("/")[2]
_KFD = "/dev/kfd"  # AMD's alone


@rule("marker-mount", f"Mounts under {MARKER_FOLDER} are denied", guard=True)
def marker_mount(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.containers:
        for index, mount in enumerate(container.raw.get("volumeMounts") or ()):
            target = mount.get("mountPath") or ""
            # The toolkit compares text, not folders: ".../nvidia-container-devicesall" counts too.
            if _MARKER_NAME in target and cleaned(target).startswith(MARKER_FOLDER):
                yield Finding(
                    Severity.DENY,
                    container,
                    (*container.path, "volumeMounts", index),
                    f"the NVIDIA runtime reads a mount at {target} as a grant of a GPU",
                    'remove that mount and add "nvidia.com/gpu: 1" under resources.limits',
                )


@once
def _has_kfd(pod: Pod) -> bool:
    return _KFD in host_paths(pod).values()


@once
def _containers_by_volume(pod: Pod) -> dict[str, dict[Container, None]]:
    users: dict[str, dict[Container, None]] = {}
    for container in pod.containers:
        for mount in container.raw.get("volumeMounts") or ():
            users.setdefault(mount.get("name"), {})[container] = None
    return users


def _in_place_of_devices(
    path: str, container: Container | None, context: Context, *, has_kfd: bool
) -> str | None:
    """What to write for a hostPath to GPU devices; None for any other."""
    if path == "/dev" or exposed_by(path) != GPU_DEVICES:
        return None
    is_dri = path.startswith("/dev/dri")
    if is_dri and not has_kfd:
        # Every vendor's cards are here, but NVIDIA's apps seldom open them this way.
        offered = offered_gpus(context, names.INTEL, names.AMD)
        wanted = offered or offered_gpus(context, names.NVIDIA)[:1]
        wanted = wanted or [resource_to_ask_for(context, each) for each in (names.INTEL, names.AMD)]
    else:
        offered = offered_gpus(context, names.AMD) if is_dri else []
        wanted = [resource_to_ask_for(context, names.AMD if is_dri or path == _KFD else names.NVIDIA)]
    grant = container.grant if container else None
    if grant and not (offered and grant.vendor == names.NVIDIA):
        return "remove that volume, since a granted GPU needs no mount"
    limits = " or ".join(
        f'"{name}: 1"' for name in [name for name in wanted if not name.endswith("monitoring")][:2]
    )
    return f"replace that volume with {limits} under resources.limits"


def _unlisted_paths(pod: Pod, context: Context) -> Iterator[tuple[FieldPath, str, str]]:
    """The field, name and cleaned path of each hostPath that the policy does not list."""
    for index, volume in enumerate(pod.spec.get("volumes") or ()):
        if (source := volume.get("hostPath")) is not None:
            path = cleaned(source.get("path") or "")
            # A listed folder does not cover what is inside it: a tenant could plant a link to / there.
            if not matches(path, context.policy.host_paths):
                yield ("spec", "volumes", index, "hostPath"), volume.get("name"), path


@rule(
    "host-path",
    "A hostPath to GPUs or the runtime draws a warning; strict allows only listed ones",
    guard=True,
)
@general_purpose
def host_path(pod: Pod, context: Context) -> Iterable[Finding]:
    findings: dict[object, Finding] = {}
    for field, name, path in _unlisted_paths(pod, context):
        if context.strict:
            allowed = ", ".join(context.policy.host_paths) or "none"
            severity = Severity.DENY
            cause = f'volume "{name}" is the hostPath {path}, and this namespace allows only: {allowed}'
            fix = "use an emptyDir or a PersistentVolumeClaim, or ask your administrator to list that path"
        elif exposed := exposed_by(path):
            severity = Severity.WARN
            cause = f'volume "{name}" is the hostPath {path}, which exposes {exposed}'
            fix = "remove or narrow that volume, or have that path added to the policy's isolation.hostPaths"
        else:
            continue
        for container in _containers_by_volume(pod).get(name) or [None]:
            instead = _in_place_of_devices(path, container, context, has_kfd=_has_kfd(pod))
            finding = Finding(severity, container, field, cause, instead or fix)
            # NVIDIA's devices are mounted five at a time, and one limit replaces them all.
            is_shared_fix = instead and not context.strict and path.startswith("/dev/nvidia")
            first = findings.setdefault((container, instead) if is_shared_fix else finding, finding)
            if first is not finding:
                first.advice = "Remove its other /dev/nvidia* volumes too."
    return findings.values()


@rule("host-pid", "hostPID draws a warning; strict denies it", guard=True)
@general_purpose
def host_pid(pod: Pod, context: Context) -> Iterator[Finding]:
    if pod.spec.get("hostPID"):
        # A debug container is judged on its own, since it joins a Pod that was admitted earlier.
        for container in (None, *(each for each in pod.containers if each.kind == EPHEMERAL)):
            yield Finding(
                Severity.DENY if context.strict else Severity.WARN,
                container,
                ("spec", "hostPID"),
                "hostPID lets it reach the node's processes, and the GPUs that they hold",
                'remove "hostPID: true" from the Pod',
            )
