"""Requests that look like a grant, yet may bring no allocation.

A GPU container never gets `void`. If no device plugin then sets NVIDIA_VISIBLE_DEVICES either, a CUDA
image's own `all` stands. strict closes each way to that.
"""

from collections.abc import Iterator

from webhook.admission.rules.rule import Context, rule
from webhook.model.gpu import names
from webhook.model.gpu.bypasses import KAI_AMOUNTS, KAI_CONTAINER
from webhook.model.gpu.grant import GrantSource
from webhook.model.gpu.quantity import milli
from webhook.model.gpu.vendors import Unit
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.kinds import kind_of
from webhook.model.pod.model import CONTAINER, EPHEMERAL, Container, Json, Pod
from webhook.model.pod.unvalidated import mapping

TENSOR_FUSION = "TensorFusion"
_FUSION_LABEL = "tensor-fusion.ai/enabled"
_FUSION_CONTAINERS = "tensor-fusion.ai/inject-container"


def tensor_fusion_containers(pod: Pod) -> list[Container]:
    """Those to which its webhook gives a GPU: the named ones, or else the first."""
    if mapping(pod.metadata.get("labels")).get(_FUSION_LABEL) != "true":
        return []
    named = set((pod.annotations.get(_FUSION_CONTAINERS) or "").replace(",", " ").split())
    apps = [each for each in pod.containers if each.kind == CONTAINER]
    return [each for each in apps if each.name in named] if named else apps[:1]


def unknown_gpu(container: Container, context: Context) -> str | None:
    """A resource in its limits that we do not know, and that may be a GPU; or else its `lender`."""
    fleet = context.facts.fleet
    for name, amount in container.limits.items():
        if "/" not in name or not names.says_gpu(name) or not milli(amount) or context.policy.resource(name):
            continue
        is_offered = fleet is not None and fleet.offers(name) and not fleet.served_by_dra(name)
        is_nvidias = name.startswith("nvidia.com/") and not names.near_miss(name)
        if is_offered or is_nvidias or names.is_of_sharing_system(name):
            return name
    return container.lender or None


def offered_gpus(context: Context, *vendors: str) -> list[str]:
    """The resources of those vendors that the nodes offer, plainest first."""
    offered = context.facts.fleet.gpu_resources if context.facts.fleet else {}
    return sorted(
        (name for name in offered if offered[name] in vendors),
        key=lambda name: (name not in names.KNOWN, name),
    )


def resource_to_ask_for(context: Context, vendor: str = names.NVIDIA) -> str:
    usual = next(name for name, resource in names.KNOWN.items() if resource.vendor == vendor)
    offered = offered_gpus(context, vendor)
    if not offered and (fleet := context.facts.fleet):
        domain = usual.partition("/")[0]
        offered = [name for name in fleet.unknown_gpu_resources if name.startswith(f"{domain}/")]
    return usual if usual in offered or not offered else offered[0]


def _is_left_to_operator(pod: Pod) -> bool:
    """KubeRay names the scheduler on the Pods that it makes. Those are judged in their turn."""
    labels = mapping(pod.workload, "metadata", "labels")
    return "kai.scheduler/queue" in labels and kind_of(pod.workload).names_scheduler


def _kai_refusal(pod: Pod, context: Context) -> tuple[str, str] | None:
    """Why KAI's annotations grant this Pod nothing, and what would change that."""
    trusted, schedulers = context.policy.trust_kai, context.policy.kai_schedulers
    if not (not context.strict if trusted is None else trusted) or not schedulers:
        return "in this namespace", "Your administrator can allow KAI's fractions with isolation.trustKai."
    if pod.spec.get("schedulerName") not in schedulers and not _is_left_to_operator(pod):
        return (
            "unless schedulerName names KAI's scheduler",
            f'For a fraction, set "schedulerName: {schedulers[0]}".',
        )
    return None


def trusts_kai(pod: Pod, context: Context) -> bool:
    return _kai_refusal(pod, context) is None


def is_kai_reference(container: Container, entry: Json) -> bool:
    """KAI delivers the device and its limit from a ConfigMap that it fills when it binds the Pod."""
    by_annotation = container.grant is not None and container.grant.source is GrantSource.ANNOTATION
    return by_annotation and "configMapKeyRef" in (entry.get("valueFrom") or ())


def _kai_annotation(pod: Pod) -> str | None:
    """Run:ai, from which KAI comes, also takes a MIG profile as an annotation."""
    asking = (key for key in pod.annotations if key in KAI_AMOUNTS or key.startswith(names.MIG_PREFIX))
    return next((key for key in asking if (milli(pod.annotations[key]) or 0) > 0), None)


def kai_container(pod: Pod) -> Container | None:
    """The container to which KAI gives its fraction: the named one, or else the first."""
    if _kai_annotation(pod) is None:
        return None
    if name := pod.annotations.get(KAI_CONTAINER):
        return next((each for each in pod.containers if each.name == name and each.kind != EPHEMERAL), None)
    return next((each for each in pod.containers if each.kind == CONTAINER), None)


@rule("annotation-grant", "KAI's annotations draw a warning where they grant nothing")
def annotation_grant(pod: Pod, context: Context) -> Iterator[Finding]:
    if (key := _kai_annotation(pod)) and (refusal := _kai_refusal(pod, context)):
        where, advice = refusal
        container, fix = kai_container(pod), f"remove the annotation {key}"
        if not (container and container.grant):
            fix = f'add "{resource_to_ask_for(context)}: 1" under resources.limits, and {fix}'
        yield Finding(
            Severity.WARN,
            container,
            ("metadata", "annotations", key),
            f"the annotation {key} grants no GPU {where}",
            fix,
            advice=advice,
        )


def _is_declared_count(name: str, context: Context) -> bool:
    """HAMi's count may be renamed. The policy vouches that NVIDIA's devices are allocated for it."""
    declared = context.policy.resources.get(name)
    return declared is not None and declared.by_env and declared.unit in (Unit.DEVICES, Unit.REPLICAS)


def _on_renamed_count(container: Container, context: Context) -> str:
    renamed = None if container.lender else unknown_gpu(container, context)
    listing = "your administrator can list it under resources in the policy"
    return f"If {renamed} is the count here, {listing}." if renamed else ""


@rule("share-without-count", "In strict, a share of a GPU gets its count of cards", gpu_only=True, guard=True)
def share_without_count(pod: Pod, context: Context) -> Iterator[Finding]:
    if not context.strict:
        return
    for container in pod.gpu_containers:
        shares = container.grant.resources if container.grant else ()
        if any(_is_declared_count(name, context) for name in shares):
            continue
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
                advice=_on_renamed_count(container, context),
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
        if not (container.grant and container.grant.by_env):
            continue
        # Another vendor's resource, or a share of a card, brings no NVIDIA allocation.
        kinds = {name: context.policy.resource(name) for name in container.grant.resources}
        allocating = [kind.counted_by or name for name, kind in kinds.items() if kind and kind.by_env]
        if not (fleet and any(fleet.node_offers(node, name) for name in allocating)):
            yield Finding(
                Severity.DENY,
                container,
                ("spec", "nodeName"),
                f'nodeName skips the scheduler, and "{node}" is not known to offer the GPU that it asks for',
                f'replace nodeName with "nodeSelector: {{kubernetes.io/hostname: {node}}}"',
            )
