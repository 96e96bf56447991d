"""What is injected into an NVIDIA GPU Pod. The placement rules apply it, and fit allows for it."""

from collections.abc import Mapping, Sequence

from webhook.analysis.fleet.collections import RUNTIME_CLASSES
from webhook.analysis.fleet.node_index import NodeSet, union
from webhook.analysis.fleet.selectors import required_terms
from webhook.analysis.fleet.snapshot import Fleet
from webhook.model.gpu import names
from webhook.model.gpu.grant import GrantSource
from webhook.model.pod.model import NOTHING, Json, Pod
from webhook.model.policy.settings import Policy

DEFAULT_CLASS = "nvidia"
DEFAULT_SELECTOR = {"nvidia.com/gpu.present": "true"}
GPU_TOLERATION = {"key": names.GPU, "operator": "Exists", "effect": "NoSchedule"}


def uses_nvidia(pod: Pod, *, claims: bool = False) -> bool:
    """A claim counts only with `claims`, as DRA finds the node and delivers the device by itself."""
    for container in pod.gpu_containers:
        grant = container.grant
        if (
            grant
            and grant.vendor == names.NVIDIA
            and (claims or (grant.by_env and grant.source is not GrantSource.CLAIM))
        ):
            return True
    return False


def _constrained_keys(pod: Pod) -> set[str]:
    if not pod.spec.get("affinity"):
        return set(pod.node_selector)
    return {
        *pod.node_selector,
        *(requirement.key for term in required_terms(pod.spec) for requirement in term),
    }


def chosen_nodes(pod: Pod, fleet: Fleet) -> NodeSet:
    """The NVIDIA nodes that the author's nodeName, selector and affinity allow, however they serve GPUs."""
    asked = {name for each in pod.gpu_containers for name in each.limits}
    nodes = fleet.nvidia_nodes | union(
        fleet.nodes.offering(name) for name in fleet.unknown_gpu_resources if name in asked
    )
    if fleet.has_dra_resources and _dra_may_place(pod, fleet):
        nodes |= fleet.dra_nodes.get(names.NVIDIA, 0)
    nodes &= fleet.nodes.selected(pod.node_selector)
    if name := pod.spec.get("nodeName"):
        nodes &= fleet.nodes.named(name)
    return nodes & fleet.nodes.meeting_any(required_terms(pod.spec))


def _leaves_no_chosen_node(selector: Mapping[str, str], pod: Pod, fleet: Fleet) -> bool:
    if not (pod.spec.get("nodeName") or _constrained_keys(pod)):
        return False
    chosen = chosen_nodes(pod, fleet)
    return bool(chosen) and not chosen & fleet.nodes.selected(selector)


def _class_name(policy: Policy) -> str:
    return DEFAULT_CLASS if policy.runtime_class is None else policy.runtime_class


def class_obstacle(fleet: Fleet) -> str:
    """For the administrator: why the class cannot be injected. Empty if it can, or is not wanted."""
    name = _class_name(fleet.policy)
    by_dra = fleet.dra_nodes.get(names.NVIDIA, 0) if names.NVIDIA in fleet.dra_vendors.values() else 0
    nodes = fleet.nvidia_nodes | by_dra
    if not name or not nodes or RUNTIME_CLASSES.kind in fleet.unreadable:
        return ""
    way_out = 'set inject.runtimeClassName: "" in the policy if GPU Pods need no class here'
    found = fleet.runtime_classes.get(name)
    if found is None:
        return f"no RuntimeClass is injected, as there is none named {name}; create it, or {way_out}"
    lacking = fleet.lacking_handler(name) & nodes & fleet.nodes.selected(found.selector)
    if node := next(fleet.nodes.members(lacking), None):
        cause = f"RuntimeClass {name} is not injected into Pods that node {node.name} could run"
        return f"{cause}, as it lacks the handler {found.handler}; configure its runtime, or {way_out}"
    return ""


def runtime_class(pod: Pod, policy: Policy, fleet: Fleet | None, has_cluster: bool) -> str:
    """The class to inject, or an empty string."""
    name = _class_name(policy)
    if not name or pod.spec.get("runtimeClassName") is not None or not uses_nvidia(pod):
        return ""
    if fleet is None:
        return "" if has_cluster else name
    found = fleet.runtime_classes.get(name)
    if found is None:
        return ""
    # A Pod that lands on a node without the handler never starts.
    lacking = fleet.lacking_handler(name) & fleet.nodes.selected(found.selector)
    if lacking and lacking & chosen_nodes(pod, fleet):
        return ""
    if not found.selector:
        return name
    # The API server merges the class's selector into the Pod's, and rejects the Pod if they differ.
    own = pod.node_selector
    if any(own.get(key, value) != value for key, value in found.selector.items()):
        return ""
    if policy.runtime_class:
        return "" if _leaves_no_chosen_node(found.selector, pod, fleet) else name
    chosen = chosen_nodes(pod, fleet)
    chosen = chosen & fleet.nodes.selected(policy.node_selector or NOTHING) or chosen
    takes_away = chosen & ~fleet.nodes.selected(found.selector)
    return "" if takes_away or fleet.proves_nothing else name


def node_selector(pod: Pod, policy: Policy, fleet: Fleet | None, has_cluster: bool) -> Mapping[str, str]:
    """The labels to add to the Pod's selector."""
    spec = pod.spec
    wanted = policy.node_selector
    if wanted is None:
        if fleet is None:
            wanted = NOTHING if has_cluster else DEFAULT_SELECTOR
        else:
            wanted = fleet.gpu_selector
            if fleet.has_dra_resources and _dra_may_place(pod, fleet):
                return NOTHING
    if not wanted or spec.get("nodeName") or not uses_nvidia(pod):
        return NOTHING
    if "nodeSelector" in spec or "affinity" in spec:
        constrained = _constrained_keys(pod)
        wanted = {key: value for key, value in wanted.items() if key not in constrained}
        if fleet and wanted and policy.node_selector and _leaves_no_chosen_node(wanted, pod, fleet):
            return NOTHING
    if fleet and fleet.has_class_selectors:
        name = spec.get("runtimeClassName") or runtime_class(pod, policy, fleet, has_cluster)
        if found := fleet.runtime_classes.get(name):
            wanted = {key: value for key, value in wanted.items() if key not in found.selector}
    return wanted


def _dra_may_place(pod: Pod, fleet: Fleet) -> bool:
    """DRA's devices do not show on a Node, so no label is known to cover them."""
    return any(fleet.served_by_dra(name) for each in pod.gpu_containers for name in each.limits)


def tolerations(pod: Pod, policy: Policy, fleet: Fleet | None) -> Sequence[Json]:
    """The tolerations to add. None is added for a taint that the author has one for."""
    wanted = policy.tolerations
    if fleet and policy.tolerate_gpu_taint and fleet.may_have_gpu_taint:
        wanted = (*wanted, GPU_TOLERATION)
    if not wanted or not uses_nvidia(pod, claims=True):
        return ()
    own = pod.spec.get("tolerations") or []
    added: list[Json] = []
    for toleration in wanted:
        standing = own + added if toleration is GPU_TOLERATION else own
        if not any(_covers(each, toleration) for each in standing):
            added.append(toleration)
    return added


def _covers(own: Json, wanted: Json) -> bool:
    same_key = own.get("key") in (None, "", wanted.get("key"))
    return same_key and own.get("effect") in (None, "", wanted.get("effect"))
