"""envFrom can deliver the variables that the other rules keep out of env."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.gpu.grant import ANNOTATION
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Container, Json, Pod
from webhook.rules import hami
from webhook.rules.rule import Context, Need, rule
from webhook.rules.visible_devices import RUNTIME_VARIABLES, SWARM_PREFIX, VISIBLE_DEVICES


class _Guarded(NamedTuple):
    names: tuple[str, ...]
    families: tuple[str, ...]

    def holds(self, name: str) -> bool:
        return name in self.names or name.startswith(self.families)

    def reachable_with(self, prefix: str) -> bool:
        return self.holds(prefix) or any(name.startswith(prefix) for name in self.names + self.families)


_NVIDIA = _Guarded((VISIBLE_DEVICES, *RUNTIME_VARIABLES), (SWARM_PREFIX,))
_HAMI = _Guarded(_NVIDIA.names + hami.LIMIT_VARIABLES, _NVIDIA.families + hami.PER_DEVICE_LIMITS)


def _config_map(source: Json) -> str:
    return (source.get("configMapRef") or {}).get("name") or ""


def _is_kais(container: Container, source: Json) -> bool:
    by_annotation = container.grant is not None and container.grant.source == ANNOTATION
    return by_annotation and _config_map(source).endswith("-evar")


def needs(pod: Pod) -> Iterator[Need]:
    for container in pod.gpu_containers:
        for source in container.raw.get("envFrom") or ():
            if name := _config_map(source):
                yield "ConfigMap", pod.namespace, name


@rule(
    "env-from",
    "envFrom must not carry a GPU container's device variables",
    gpu_only=True,
    guard=True,
    needs=needs,
)
def env_from(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.gpu_containers:
        for index, source in enumerate(container.raw.get("envFrom") or ()):
            guarded = _HAMI if hami.is_limited_by_hami(pod, container) else _NVIDIA
            prefix = source.get("prefix") or ""
            if not guarded.reachable_with(prefix) or _is_kais(container, source):
                continue
            path = (*container.path, "envFrom", index)
            if context.strict:
                yield Finding(
                    Severity.DENY,
                    container,
                    path,
                    f"envFrom[{index}] could set {VISIBLE_DEVICES} or its kin after the Pod is admitted",
                    'name each variable under env with valueFrom, or add a prefix such as "prefix: APP_"',
                )
                continue
            config_map = context.facts.objects.get(("ConfigMap", pod.namespace, _config_map(source)))
            for key in (config_map or {}).get("data") or ():
                overridden = prefix + key == VISIBLE_DEVICES and not (
                    container.grant and container.grant.by_env
                )
                if guarded.holds(prefix + key) and not overridden:
                    yield Finding(
                        Severity.WARN,
                        container,
                        path,
                        f'ConfigMap "{_config_map(source)}" sets {prefix + key} through envFrom, '
                        "which overrides the GPUs that it was granted",
                        f"delete the key {key} from that ConfigMap",
                    )
