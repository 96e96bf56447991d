"""The least number of a workload's Pods that must run at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from webhook.model.pod.kinds import WorkloadKind
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.pod_counts import number, parallel
from webhook.model.pod.unvalidated import dig, mapping, objects

# Real jobs have a few. A larger one is not added up, which bounds the work.
_MOST_TEMPLATES = 24


@dataclass(frozen=True)
class JobRole:
    """The Pods that one template makes."""

    pod: Pod
    count: int
    field: str = ""
    """The one field that sets the count, if there is one."""


class Gang(NamedTuple):
    """Roles that run together."""

    roles: Sequence[JobRole]
    spare: int = 0
    """So many of its Pods, whichever they are, may wait."""


def _staged(finished_before: list[frozenset[str]], roles: Sequence[JobRole]) -> list[Gang]:
    finished = dict(enumerate(finished_before))
    stages: dict[object, list[JobRole]] = {}
    for role in roles:
        stages.setdefault(dig(finished, role.pod.at[2:3]), []).append(role)
    return list(map(Gang, stages.values()))


def gangs(raw: Json, kind: WorkloadKind, pods: Sequence[Pod]) -> list[Gang]:
    """Empty for a kind whose count is not known."""
    if len(pods) > _MOST_TEMPLATES or kind.is_blueprint:
        return []
    if (kind.group, kind.kind) == ("", "Pod") or (kind.template and kind.per_node):
        return [Gang([JobRole(pod, 1)]) for pod in pods]
    spec_at = kind.job_template or ("spec",)
    spec = mapping(dig(raw, spec_at))
    if kind.count:
        count = parallel(spec) if kind.count == "parallelism" else number(spec, kind.count)
        return [Gang([JobRole(pod, count, kind.count)]) for pod in pods]
    if kind.pods is None:
        return []
    job, depth = {"spec": spec}, len(spec_at)
    roles = [JobRole(pod, kind.pods(job, ("spec", *pod.at[depth:]))) for pod in pods if len(pod.at) > depth]
    if kind.stages:
        is_small = len(objects(spec.get("replicatedJobs"))) <= _MOST_TEMPLATES
        return _staged(kind.stages(job), roles) if is_small else []
    total = sum(role.count for role in roles)
    least = number(mapping(spec, "runPolicy", "schedulingPolicy") or spec, "minAvailable", 0)
    return [Gang(roles, max(total - least, 0) if least else 0)]


def fewest_needed(sizes: Sequence[tuple[int, int]], spare: int) -> int:
    """The sum of count x size, less the `spare` largest."""
    total = 0
    for count, size in sorted(sizes, key=lambda each: -each[1]):
        total += max(count - spare, 0) * size
        spare = max(spare - count, 0)
    return total
