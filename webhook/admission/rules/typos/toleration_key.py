"""A toleration for the GPU taint whose key is misspelt, which the API server accepts in silence."""

from collections.abc import Iterator

from webhook.admission.rules.rule import Context, rule
from webhook.model.gpu import names
from webhook.model.pod.annotations import recorded_rules
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Pod


def _real_keys(context: Context) -> set[str]:
    """A taint may have any key, so one that the cluster uses is no slip."""
    keys = {each.get("key") or "" for each in context.policy.tolerations}
    if fleet := context.facts.fleet:
        pool_taints = (taint for pool in fleet.node_pools.values() for taint in pool.taints)
        keys.update(taint.key for taint in (*fleet.taints, *pool_taints))
    return keys


@rule(
    "toleration-key",
    "A toleration's key that is a near miss of a GPU's draws a warning",
    gpu_only=True,
    advisory=True,
)
def toleration_key(pod: Pod, context: Context) -> Iterator[Finding]:
    keys = [each.get("key") or "" for each in pod.spec.get("tolerations") or ()]
    for index, key in enumerate(keys):
        # Words such as `gpu` and `nvidia-gpu` are what administrators call their own taints.
        meant = names.near_miss(key) if "/" in key or ".com" in key else None
        if not (meant and meant.endswith("/gpu")) or key in _real_keys(context):
            continue
        # An author who lists both spellings has clusters with each.
        if meant not in keys or "tolerations" in recorded_rules(pod):
            cause = f'the toleration for "{key}" does not match the GPU taint, whose key is {meant}'
            yield Finding(
                Severity.WARN, None, ("spec", "tolerations", index, "key"), cause, f'write "{meant}"'
            )
            return
