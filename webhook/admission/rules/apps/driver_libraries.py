"""A container's variables leave it the driver libraries that it uses."""

import posixpath
from collections.abc import Iterator

from webhook.admission.rules.env import literal
from webhook.admission.rules.isolation.privilege_uses import host_paths
from webhook.admission.rules.rule import Context, rule
from webhook.analysis.commands import catalog
from webhook.analysis.commands.command_lines import startup_of
from webhook.analysis.commands.gpu_use import VIDEO_CODECS
from webhook.analysis.fleet.collections import RUNTIME_CLASSES
from webhook.analysis.fleet.node_index import HANDLERS, LABEL, TRAIT, union
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Container, Pod

_CAPABILITIES = "NVIDIA_DRIVER_CAPABILITIES"
_DEFAULT_CAPABILITIES = "compute,utility"
_LIBRARY_PATH = "LD_LIBRARY_PATH"
_CDI_CLASS, _LEGACY_CLASS = "nvidia-cdi", "nvidia-legacy"
_OPERATORS_TOOLKIT = "nvidia.com/gpu.deploy.container-toolkit"
_GKE_LABEL = "cloud.google.com/gke-accelerator"
_GKE_OWN_PLUGIN = "gke-no-default-nvidia-gpu-device-plugin"
_GKE_DRIVER = "/usr/local/nvidia/lib64"
_GKE_DRIVER_ON_HOST = "/home/kubernetes/bin"


@rule("driver-libraries", "The container can load the driver's libraries", gpu_only=True, advisory=True)
def driver_libraries(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.gpu_containers:
        is_set = container.positions(_CAPABILITIES) or container.positions(_LIBRARY_PATH)
        if is_set and container.grant and container.grant.by_env:
            # GKE's own plugin mounts the whole driver, and reads no variable.
            if _is_on_gke(pod, context):
                yield from _library_path(pod, container)
            elif not _is_under_cdi(pod, context):
                yield from _video(container)


def _written(container: Container, name: str) -> str | None:
    """The value in env, if nothing more goes into it."""
    positions = container.positions(name)
    return literal(container.env[positions[-1]]) if positions else None


def _finding(container: Container, name: str, cause: str, fix: str, value: str) -> Finding:
    path = (*container.path, "env", container.positions(name)[-1], "value")
    return Finding(Severity.WARN, container, path, cause, fix, suggestion=[Edit(Action.SET, path, value)])


def _video(container: Container) -> Iterator[Finding]:
    value = _written(container, _CAPABILITIES)
    if value is None or "$" in value or {"video", "all"} & {each.strip() for each in value.split(",")}:
        return
    for call in startup_of(container).calls:
        if codec := VIDEO_CODECS.search(" ".join([call.name, *call.arguments])):
            cause = f'{codec[0]} needs the driver\'s video libraries, but {_CAPABILITIES} lacks "video"'
            wanted = f"{value.strip(', ') or _DEFAULT_CAPABILITIES},video"
            yield _finding(container, _CAPABILITIES, cause, 'add ",video" to it', wanted)
            return


def _library_path(pod: Pod, container: Container) -> Iterator[Finding]:
    written, startup = _written(container, _LIBRARY_PATH), startup_of(container)
    if not (written and startup.calls):
        return
    # The kubelet knows none of the image's variables, so this reference brings nothing back.
    value = startup.variables[_LIBRARY_PATH]
    value = value if container.raw.get("envFrom") else value.replace(f"$({_LIBRARY_PATH})", "")
    is_found_otherwise = (
        any(word in startup.text for word in (_LIBRARY_PATH, "ldconfig", "source "))
        or any(path.startswith(_GKE_DRIVER_ON_HOST) for path in host_paths(pod).values())
        or any(call.app is catalog.TGI and not call.name for call in startup.calls)  # it runs ldconfig
    )
    is_listed = _GKE_DRIVER in map(posixpath.normpath, value.split(":"))
    if not (is_listed or is_found_otherwise or "$(" in value):
        cause = f"its {_LIBRARY_PATH} leaves out {_GKE_DRIVER}, where GKE mounts the driver"
        yield _finding(container, _LIBRARY_PATH, cause, "add that folder to it", f"{written}:{_GKE_DRIVER}")


def _is_under_cdi(pod: Pod, context: Context) -> bool:
    """CDI mounts all of the driver's libraries, whatever the variable says."""
    own, fleet = pod.spec.get("runtimeClassName"), context.facts.fleet
    if own in (_CDI_CLASS, _LEGACY_CLASS) or fleet is None:
        return own == _CDI_CLASS
    # With CDI the GPU Operator adds this class and handler. With its NRI plugin it keeps no class at all.
    handlers = fleet.nodes.values(TRAIT, HANDLERS, fleet.nvidia_nodes)
    if _CDI_CLASS in fleet.runtime_classes or any(_CDI_CLASS in (each or ()) for each in handlers):
        return True
    has_no_class = "nvidia" not in fleet.runtime_classes and RUNTIME_CLASSES.kind not in fleet.unreadable
    return has_no_class and bool(fleet.nodes.having(LABEL, _OPERATORS_TOOLKIT, "true"))


def _is_on_gke(pod: Pod, context: Context) -> bool:
    """On nodes with GKE's own device plugin, and on no others."""
    selector, fleet = pod.node_selector, context.facts.fleet
    if pod.spec.get("runtimeClassName") not in (None, "gvisor"):
        return False
    nodes = fleet.nvidia_nodes & fleet.nodes.selected(selector) if fleet else 0
    if not (fleet and nodes):
        return _GKE_LABEL in selector
    on_gke = union(fleet.nodes.groups(LABEL, _GKE_LABEL).values())
    return not nodes & (~on_gke | fleet.nodes.having(LABEL, _GKE_OWN_PLUGIN, "true"))
