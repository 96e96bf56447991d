"""The two rules, and the ConfigMaps that they read."""

from collections.abc import Iterable, Iterator

from webhook.overlay.listing import listing
from webhook.overlay.names import CONFIG_FILES
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Pod, config_map_sources
from webhook.rules.indices.survey import findings
from webhook.rules.rule import Context, Need, rule


def _config_maps(pod: Pod) -> list[str]:
    """Those that a GPU container may read. An init step of ours mounts them in its place."""
    names = []
    for container in pod.gpu_containers:
        origins = [entry["valueFrom"] for entry in container.env if entry.get("valueFrom")]
        for origin in (*origins, *(container.raw.get("envFrom") or ())):
            reference = origin.get("configMapKeyRef") or origin.get("configMapRef") or {}
            names.append(reference.get("name"))
    by_volume = {volume.get("name"): config_map_sources(volume) for volume in pod.spec.get("volumes") or ()}
    for container in pod.containers:
        if container.grant or container.name.startswith("gpu-warden-"):
            for mount in container.raw.get("volumeMounts") or ():
                names += [source["name"] for source in by_volume.get(mount.get("name"), ())]
    return [name for name in names if name]


def needs(pod: Pod) -> Iterable[Need]:
    if not pod.gpu_containers:
        return ()
    return [("ConfigMap", pod.namespace, name) for name in dict.fromkeys(_config_maps(pod))]


@rule("config-files", f"The annotation {CONFIG_FILES} names files that can be patched", gpu_only=True)
def config_files(pod: Pod, context: Context) -> Iterator[Finding]:
    if CONFIG_FILES not in pod.annotations:
        return
    found = listing(pod, context.policy)
    path = ("metadata", "annotations", CONFIG_FILES)
    for cause, fix in found.faults:
        yield Finding(Severity.DENY, None, path, cause, fix)
    for name in dict.fromkeys(found.idle):
        cause = f'{CONFIG_FILES} lists a file for "{name}", which has no GPU, so it is not patched'
        yield Finding(Severity.WARN, None, path, cause, "name the container that asks for the GPU")


@rule(
    "gpu-indices",
    "GPU indices in env, args and config files are made to count from 0",
    gpu_only=True,
    needs=needs,
)
def gpu_indices(pod: Pod, context: Context) -> Iterable[Finding]:
    return findings(pod, context)
