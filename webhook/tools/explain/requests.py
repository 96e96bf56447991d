"""What Pods ask for, as far as the Pods alone show it."""

from collections import Counter
from collections.abc import Iterable

from webhook.admission.engine import grants
from webhook.admission.rules.rule import Context, Facts
from webhook.model.gpu import mig, names
from webhook.model.gpu.quantity import whole
from webhook.model.pod import field_types
from webhook.model.pod.model import INIT, Json, Pod
from webhook.model.policy.settings import Policy
from webhook.tools.explain.status import is_active


def with_grants(raw: Json, namespace: str, policy: Policy) -> Pod:
    pod = Pod(raw, namespace)
    # As in strict, a claim counts as a GPU, since it has not been read.
    grants.assign(pod, Context(policy, Facts(), strict="resourceClaims" in pod.spec))
    return pod


def mentions_gpus(template: Json, policy: Policy) -> bool:
    if field_types.faults(template):  # a custom resource may hold anything
        return False
    pod = with_grants(template, "", policy)
    asked = [name for each in pod.containers for name in (*each.limits, *each.requests)]
    tries = any(
        "gpu" in name.lower() or names.near_miss(name) or mig.attempted_profile(name) for name in asked
    )
    return bool(pod.gpu_containers or tries or "nvidia" in (pod.spec.get("runtimeClassName") or ""))


def gpu_amounts(template: Json, policy: Policy) -> Counter[str]:
    """What it holds while it runs."""
    amounts: Counter[str] = Counter()
    for container in with_grants(template, "", policy).gpu_containers:
        if container.grant and container.kind != INIT:
            amounts.update(
                {name: whole(container.limits.get(name)) or 0 for name in container.grant.resources}
            )
    return amounts


def holdings(pods: Iterable[Json], policy: Policy) -> list[Json]:
    """Those of these Pods that hold GPUs, in the form of `Answer.holders`."""
    return [
        {
            "namespace": pod["metadata"]["namespace"],
            "pod": pod["metadata"]["name"],
            "node": pod["spec"]["nodeName"],
            "holds": {name: str(amount) for name, amount in amounts.items()},
            "terminating": False,
        }
        for pod in pods
        if is_active(pod) and pod["spec"].get("nodeName") and (amounts := gpu_amounts(pod, policy))
    ]
