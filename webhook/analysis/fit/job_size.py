"""The least number of a workload's Pods that must run at once, as each kind's own controller counts them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from webhook.model.pod.kinds import BY_GROUP_AND_KIND
from webhook.model.pod.model import FieldPath, Json, Pod
from webhook.model.pod.unvalidated import dig, integer, mapping, objects, text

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


def _number(node: object, key: str, default: int = 1) -> int:
    """0 for a value that is no count, so that it draws no advice."""
    value = mapping(node).get(key)
    return default if value is None else max(integer(value) or 0, 0)


def _parallel(job: object) -> int:
    parallelism = _number(job, "parallelism")
    return min(parallelism, _number(job, "completions", parallelism))


def _ray(raw: Json, at: FieldPath) -> int:
    if at[-3:-2] != ("workerGroupSpecs",):
        return 1
    group, cluster = mapping(dig(raw, at[:-1])), mapping(dig(raw, at[:-3]))
    least = _number(group, "minReplicas", 0)
    if cluster.get("enableInTreeAutoscaling") is not True:
        wanted = _number(group, "replicas", 0)
        least = max(least, min(wanted, _number(group, "maxReplicas", wanted)))
    return 0 if group.get("suspend") is True else least * _number(group, "numOfHosts")


def _kubeflow(raw: Json, at: FieldPath) -> int:
    """A Notebook's template has no `replicas` beside it, and counts as one."""
    replicas, spec = _number(dig(raw, at[:-1]), "replicas"), mapping(raw, "spec")
    if text(at[-2]).lower() != "worker":
        return replicas
    elastic = mapping(spec, "elasticPolicy")
    least = _number(elastic, "minReplicas", _number(elastic, "maxReplicas", replicas))
    return min(replicas, 1 if spec.get("enableDynamicWorker") is True else least)


def _job_set(raw: Json, at: FieldPath) -> int:
    return _number(dig(raw, at[:3]), "replicas") * _parallel(dig(raw, at[:-1]))


def _leader_worker_set(raw: Json, at: FieldPath) -> int:
    group = mapping(raw, "spec", "leaderWorkerTemplate")
    workers = max(_number(group, "size") - bool(group.get("leaderTemplate")), 0)
    return _number(raw.get("spec"), "replicas") * (1 if at[-1] == "leaderTemplate" else workers)


def _volcano(raw: Json, at: FieldPath) -> int:
    task = dig(raw, at[:-1])
    replicas = _number(task, "replicas", 0)
    if _number(raw.get("spec"), "minAvailable", 0):
        return replicas
    partitions = mapping(task, "partitionPolicy")
    least = _number(partitions, "minPartitions", 0) * _number(partitions, "partitionSize", 0) or replicas
    return min(replicas, _number(task, "minAvailable", least))


def _kserve(raw: Json, at: FieldPath) -> int:
    """The number of a multi-node model's workers depends on its runtime, so they are left out."""
    if at[-1] in ("workerSpec", "worker"):
        return 0
    if at[-1] == "template":  # an LLMInferenceService
        return _number(dig(raw, at[:-1]), "replicas")
    return _number(dig(raw, at), "minReplicas") if at[-1] in ("predictor", "transformer", "explainer") else 0


_COUNTERS: dict[str, Callable[[Json, FieldPath], int]] = {
    "batch.volcano.sh": _volcano,
    "jobset.x-k8s.io": _job_set,
    "kubeflow.org": _kubeflow,
    "leaderworkerset.x-k8s.io": _leader_worker_set,
    "ray.io": _ray,
    "serving.kserve.io": _kserve,
    "trainer.kubeflow.org": lambda raw, at: _number(dig(raw, at), "numNodes") if at[-1] == "trainer" else 0,
}
ARGO_ROLLOUT = ("argoproj.io", "Rollout")


def _finished_before(raw: Json) -> list[frozenset[str]]:
    """For each job of a JobSet, the jobs that have completed when it starts. It names only earlier ones."""
    by_name: dict[str, frozenset[str]] = {}
    finished = []
    for job in objects(mapping(raw, "spec").get("replicatedJobs")):
        done: set[str] = set()
        for earlier in objects(job.get("dependsOn")):
            name = text(earlier.get("name"))
            done |= by_name.get(name, frozenset()) | (
                {name} if earlier.get("status") == "Complete" else set()
            )
        by_name[text(job.get("name"))] = frozenset(done)
        finished.append(frozenset(done))
    return finished


def _staged(raw: Json, roles: Sequence[JobRole]) -> list[Gang]:
    if len(objects(mapping(raw, "spec").get("replicatedJobs"))) > _MOST_TEMPLATES:
        return []
    finished = dict(enumerate(_finished_before(raw)))
    stages: dict[object, list[JobRole]] = {}
    for role in roles:
        stages.setdefault(dig(finished, role.pod.at[2:3]), []).append(role)
    return list(map(Gang, stages.values()))


def gangs(raw: Json, group: str, kind: str, pods: Sequence[Pod]) -> list[Gang]:
    """Empty for a kind whose count is not known."""
    if len(pods) > _MOST_TEMPLATES:
        return []
    if (group, kind) == ("", "Pod"):
        return [Gang([JobRole(pod, 1)]) for pod in pods]
    if (group, kind) == ARGO_ROLLOUT:
        return [Gang([JobRole(pod, _number(raw.get("spec"), "replicas"), "replicas")]) for pod in pods]
    if built_in := BY_GROUP_AND_KIND.get((group, kind)):
        holder, field = dig(raw, built_in.count[:-1]), "".join(map(str, built_in.count[-1:]))
        count = _parallel(holder) if field == "parallelism" else _number(holder, field)
        return [Gang([JobRole(pod, count, field)]) for pod in pods]
    counter = _COUNTERS.get(group)
    # A runtime or a template of these groups makes no Pod by itself.
    if counter is None or kind.endswith(("Runtime", "Config", "Template")):
        return []
    roles = [JobRole(pod, counter(raw, pod.at)) for pod in pods if len(pod.at) > 1]
    if counter is _job_set:
        return _staged(raw, roles)
    total, spec = sum(role.count for role in roles), mapping(raw, "spec")
    least = _number(mapping(spec, "runPolicy", "schedulingPolicy") or spec, "minAvailable", 0)
    return [Gang(roles, max(total - least, 0) if least else 0)]


def fewest_needed(sizes: Sequence[tuple[int, int]], spare: int) -> int:
    """The sum of count x size, less the `spare` largest."""
    total = 0
    for count, size in sorted(sizes, key=lambda each: -each[1]):
        total += max(count - spare, 0) * size
        spare = max(spare - count, 0)
    return total
