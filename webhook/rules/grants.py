"""Requests that look like a grant, yet may bring no allocation.

A GPU container never gets `void`. If no device plugin then sets NVIDIA_VISIBLE_DEVICES either, a CUDA
image's own `all` stands. strict closes each way to that.
"""

from collections.abc import Iterator

from webhook.gpu import names
from webhook.gpu.bypasses import KAI_AMOUNTS, KAI_CONTAINER
from webhook.gpu.quantity import milli
from webhook.pod.finding import Action, Edit, Finding, Severity
from webhook.pod.model import CONTAINER, EPHEMERAL, Container, Pod
from webhook.rules.rule import Context, rule


def trusts_kai(context: Context) -> bool:
    trusted = context.policy.trust_kai
    return not context.strict if trusted is None else trusted


def _kai_annotation(pod: Pod) -> str | None:
    for key in KAI_AMOUNTS:
        if key in pod.annotations and (milli(pod.annotations[key]) or 0) > 0:
            return key
    return None


def kai_container(pod: Pod) -> Container | None:
    """The container to which KAI gives its fraction: the named one, or else the first."""
    if _kai_annotation(pod) is None:
        return None
    if name := pod.annotations.get(KAI_CONTAINER):
        return next((each for each in pod.containers if each.name == name and each.kind != EPHEMERAL), None)
    return next((each for each in pod.containers if each.kind == CONTAINER), None)


@rule("annotation-grant", "KAI's annotations draw a warning where the policy does not trust them")
def annotation_grant(pod: Pod, context: Context) -> Iterator[Finding]:
    if not trusts_kai(context) and (key := _kai_annotation(pod)):
        yield Finding(
            Severity.WARN,
            kai_container(pod),
            ("metadata", "annotations", key),
            f"the annotation {key} grants no GPU in this namespace",
            'add "nvidia.com/gpu: 1" under resources.limits',
            advice="Your administrator can allow KAI's fractions with isolation.trustKai.",
        )


@rule("share-without-count", "In strict, a share of a GPU gets its count of cards", gpu_only=True, guard=True)
def share_without_count(pod: Pod, context: Context) -> Iterator[Finding]:
    if not context.strict:
        return
    for container in pod.gpu_containers:
        shares = container.grant.resources if container.grant else ()
        counts = {resource.counted_by for name in shares if (resource := names.lookup(name))}
        for count in sorted(name for name in counts if name and name not in container.limits):
            path = (*container.path, "resources", "limits", count)
            cause = "it asks for a share of a GPU, but no device is allocated without a count"
            yield Finding(
                Severity.FIX,
                container,
                path,
                cause,
                f'add "{count}: 1" to its limits',
                [Edit(Action.SET, path, "1")],
            )


@rule(
    "node-name", "In strict, nodeName must name a node that offers the Pod's GPU", gpu_only=True, guard=True
)
def node_name(pod: Pod, context: Context) -> Iterator[Finding]:
    # A kubelet ignores resources that its node lacks, and nodeName skips the scheduler that would not.
    if not context.strict or not (node := pod.spec.get("nodeName")):
        return
    fleet = context.facts.fleet
    for container in pod.gpu_containers:
        grant = container.grant
        if (
            grant
            and grant.by_env
            and not (fleet and any(fleet.node_offers(node, name) for name in grant.resources))
        ):
            yield Finding(
                Severity.DENY,
                container,
                ("spec", "nodeName"),
                f'nodeName skips the scheduler, and "{node}" is not known to offer the GPU that it asks for',
                f'replace nodeName with "nodeSelector: {{kubernetes.io/hostname: {node}}}"',
            )
