"""A Deployment whose new Pod waits for the GPUs that its old Pods hold."""

from collections import Counter

from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.holdings import gpu_amounts
from webhook.model.pod import surge
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.status import is_a, uid_of
from webhook.model.pod.unvalidated import integer, mapping
from webhook.tools.diagnosis.answer import Answer
from webhook.tools.explain.owner_graph import OwnerGraph

_STUCK = Answer(
    "StuckRollout",
    "its old Pods hold the GPUs that the new one waits for, and none may go before that one is ready",
    'set "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"',
)


def _revision(replica_set: Json) -> int:
    return (
        integer(mapping(replica_set, "metadata", "annotations").get("deployment.kubernetes.io/revision")) or 0
    )


def stuck(waiting: Json, holders: list[Json], graph: OwnerGraph, fleet: Fleet) -> Answer | None:
    """`waiting` is a Pod that finds no room, or a ReplicaSet whose Pods a quota refuses."""
    holding = {(each["namespace"], each["pod"]) for each in holders if not each["terminating"]}
    for deployment in graph.objects:
        replicas = is_a(deployment, "apps", "Deployment") and mapping(deployment, "spec").get("replicas")
        if not replicas or not surge.deployment(deployment, replicas):
            continue
        revisions = sorted((each for each in graph.dependents(deployment) if "spec" in each), key=_revision)
        if not revisions or uid_of(waiting) not in map(uid_of, graph.members(revisions[-1])):
            continue
        *old, new = revisions
        wanted = Counter(gpu_amounts(Pod(new["spec"]["template"], ""), fleet))
        for pod in (pod for each in old for pod in graph.pods_of(each)):
            is_in_the_way = (pod["metadata"]["namespace"], pod["metadata"]["name"]) in holding
            if wanted and is_in_the_way and wanted <= Counter(gpu_amounts(Pod(pod, ""), fleet)):
                return _STUCK
    return None
