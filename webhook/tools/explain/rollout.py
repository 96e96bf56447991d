"""A Deployment whose new Pod waits for the GPUs that its old Pods hold."""

from webhook.model.pod.model import Json
from webhook.model.pod.unvalidated import integer, mapping
from webhook.model.policy.settings import Policy
from webhook.tools.explain.answer import Answer
from webhook.tools.explain.ownership import Families
from webhook.tools.explain.requests import gpu_amounts
from webhook.tools.explain.status import is_a, uid_of

_STUCK = Answer(
    "StuckRollout",
    "its old Pods hold the GPUs that the new one waits for, and none may go before that one is ready",
    'set "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"',
)


def _revision(replica_set: Json) -> int:
    return (
        integer(mapping(replica_set, "metadata", "annotations").get("deployment.kubernetes.io/revision")) or 0
    )


def _spares_no_old_pod(deployment: Json) -> bool:
    """The controller rounds maxUnavailable down, and takes it as 1 if maxSurge is 0 too."""
    rolling = mapping(deployment, "spec", "strategy", "rollingUpdate")
    unavailable = rolling.get("maxUnavailable", 1)
    if isinstance(unavailable, str):
        unavailable = int(unavailable.removesuffix("%")) * deployment["spec"]["replicas"] // 100
    return not unavailable and rolling.get("maxSurge") not in (0, "0%")


def stuck(waiting: Json, holders: list[Json], families: Families, policy: Policy) -> Answer | None:
    """`waiting` is a Pod that finds no room, or a ReplicaSet whose Pods a quota refuses."""
    holding = {(each["namespace"], each["pod"]) for each in holders}
    for deployment in families.objects:
        if not (is_a(deployment, "apps", "Deployment") and _spares_no_old_pod(deployment)):
            continue
        revisions = sorted((each for each in families.children(deployment) if "spec" in each), key=_revision)
        if not revisions or uid_of(waiting) not in map(uid_of, families.members(revisions[-1])):
            continue
        *old, new = revisions
        wanted = gpu_amounts(new["spec"]["template"], policy)
        for pod in (pod for each in old for pod in families.pods_of(each)):
            is_in_the_way = (pod["metadata"]["namespace"], pod["metadata"]["name"]) in holding
            if wanted and is_in_the_way and wanted <= gpu_amounts(pod, policy):
                return _STUCK
    return None
