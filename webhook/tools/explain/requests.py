"""What Pods ask for, as far as the Pods alone show it."""

from webhook.admission.engine import grants
from webhook.admission.rules.rule import Context, Facts
from webhook.analysis.fit.demand import resource_names
from webhook.model.gpu import mig, names
from webhook.model.pod import field_types
from webhook.model.pod.model import Json, Pod
from webhook.model.policy.settings import Policy


def with_grants(raw: Json, namespace: str, policy: Policy) -> Pod:
    pod = Pod(raw, namespace)
    # As in strict, a claim counts as a GPU, since it has not been read.
    grants.assign(pod, Context(policy, Facts(), strict="resourceClaims" in pod.spec))
    return pod


def mentions_gpus(template: Json, policy: Policy) -> bool:
    if field_types.faults(template):  # a custom resource may hold anything
        return False
    pod = with_grants(template, "", policy)
    asked = resource_names(pod)
    tries = any(
        "gpu" in name.lower() or names.near_miss(name) or mig.attempted_profile(name) for name in asked
    )
    return bool(pod.gpu_containers or tries or "nvidia" in (pod.spec.get("runtimeClassName") or ""))
