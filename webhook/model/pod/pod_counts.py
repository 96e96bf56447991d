"""How many Pods of the template at a path must run at once, as each kind's own controller counts them."""

from webhook.model.pod.model import FieldPath, Json
from webhook.model.pod.unvalidated import dig, integer, mapping, objects, text


def number(node: object, key: str, default: int = 1) -> int:
    """0 for a value that is no count, so that it draws no advice."""
    value = mapping(node).get(key)
    return default if value is None else max(integer(value) or 0, 0)


def parallel(job: object) -> int:
    parallelism = number(job, "parallelism")
    return min(parallelism, number(job, "completions", parallelism))


def ray(raw: Json, at: FieldPath) -> int:
    if at[-3:-2] != ("workerGroupSpecs",):
        return 1
    group, cluster = mapping(dig(raw, at[:-1])), mapping(dig(raw, at[:-3]))
    least = number(group, "minReplicas", 0)
    if cluster.get("enableInTreeAutoscaling") is not True:
        wanted = number(group, "replicas", 0)
        least = max(least, min(wanted, number(group, "maxReplicas", wanted)))
    return 0 if group.get("suspend") is True else least * number(group, "numOfHosts")


def kubeflow(raw: Json, at: FieldPath) -> int:
    """A Notebook's template has no `replicas` beside it, and counts as one."""
    replicas, spec = number(dig(raw, at[:-1]), "replicas"), mapping(raw, "spec")
    if text(at[-2]).lower() != "worker":
        return replicas
    elastic = mapping(spec, "elasticPolicy")
    least = number(elastic, "minReplicas", number(elastic, "maxReplicas", replicas))
    return min(replicas, 1 if spec.get("enableDynamicWorker") is True else least)


def job_set(raw: Json, at: FieldPath) -> int:
    return number(dig(raw, at[:3]), "replicas") * parallel(dig(raw, at[:-1]))


def leader_worker_set(raw: Json, at: FieldPath) -> int:
    group = mapping(raw, "spec", "leaderWorkerTemplate")
    workers = max(number(group, "size") - bool(group.get("leaderTemplate")), 0)
    return number(raw.get("spec"), "replicas") * (1 if at[-1] == "leaderTemplate" else workers)


def disaggregated_set(raw: Json, at: FieldPath) -> int:
    """Each role is a LeaderWorkerSet, in every slice. One that an autoscaler sizes is left out."""
    role = mapping(dig(raw, at[:3]))
    if mapping(role, "scaling").get("mode") == "External":
        return 0
    return number(raw.get("spec"), "slices") * leader_worker_set(role, at)


def train_job(raw: Json, at: FieldPath) -> int:
    return number(dig(raw, at), "numNodes")


def volcano(raw: Json, at: FieldPath) -> int:
    task = dig(raw, at[:-1])
    replicas = number(task, "replicas", 0)
    if number(raw.get("spec"), "minAvailable", 0):
        return replicas
    partitions = mapping(task, "partitionPolicy")
    least = number(partitions, "minPartitions", 0) * number(partitions, "partitionSize", 0) or replicas
    return min(replicas, number(task, "minAvailable", least))


def kserve(raw: Json, at: FieldPath) -> int:
    """The number of a multi-node model's workers depends on its runtime, so they are left out."""
    if at[-1] in ("workerSpec", "worker"):
        return 0
    if at[-1] == "template":  # an LLMInferenceService
        return number(dig(raw, at[:-1]), "replicas")
    return number(dig(raw, at), "minReplicas") if at[-1] in ("predictor", "transformer", "explainer") else 0


def finished_before(raw: Json) -> list[frozenset[str]]:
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
