"""envFrom can deliver the variables that the other rules keep out of env."""

from collections.abc import Iterator

from webhook.admission.rules import config_maps
from webhook.admission.rules.resources import hami
from webhook.admission.rules.rule import Context, rule
from webhook.model.gpu.bypasses import VISIBLE_DEVICES
from webhook.model.gpu.grant import GrantSource
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Container, Json, Pod


def _config_map(source: Json) -> str:
    return (source.get("configMapRef") or {}).get("name") or ""


def _is_kais(container: Container, source: Json) -> bool:
    by_annotation = container.grant is not None and container.grant.source is GrantSource.ANNOTATION
    return by_annotation and _config_map(source).endswith("-evar")


@rule(
    "env-from",
    "envFrom must not carry a GPU container's device variables",
    gpu_only=True,
    guard=True,
    needs=config_maps.needs,
)
def env_from(pod: Pod, context: Context) -> Iterator[Finding]:
    for container in pod.gpu_containers:
        for index, source in enumerate(container.raw.get("envFrom") or ()):
            guarded = hami.guarded_variables(pod, container)
            prefix = source.get("prefix") or ""
            if not guarded.reachable_with(prefix) or _is_kais(container, source):
                continue
            path = (*container.path, "envFrom", index)
            if context.strict:
                yield Finding(
                    Severity.DENY,
                    container,
                    path,
                    f"envFrom[{index}] could set {VISIBLE_DEVICES} or a similar variable after admission",
                    'name each variable under env with valueFrom, or add a prefix such as "prefix: APP_"',
                )
                continue
            config_map = context.facts.objects.get(config_maps.need_of(pod, _config_map(source))) or {}
            for key in config_map.get("data") or ():
                overridden = prefix + key == VISIBLE_DEVICES and not (
                    container.grant and container.grant.by_env
                )
                if prefix + key in guarded and not overridden:
                    yield Finding(
                        Severity.WARN,
                        container,
                        path,
                        f'ConfigMap "{_config_map(source)}" sets {prefix + key} through envFrom, '
                        "which overrides the GPUs that it was granted",
                        f"delete the key {key} from that ConfigMap",
                    )
