"""Sends NVIDIA GPU Pods to the right runtime and the right nodes."""

from collections.abc import Iterable

from webhook.admission.rules.rule import Context, rule
from webhook.analysis import injection
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Pod

_CLASS = ("spec", "runtimeClassName")
_SELECTOR = ("spec", "nodeSelector")
_TOLERATIONS = ("spec", "tolerations")


@rule("runtime-class", "Gives an NVIDIA GPU Pod the RuntimeClass that delivers its GPUs", gpu_only=True)
def runtime_class(pod: Pod, context: Context) -> Iterable[Finding]:
    facts, policy = context.facts, context.policy
    name = injection.runtime_class(pod, policy, facts.fleet, facts.has_cluster)
    if not name:
        return ()
    cause = "the Pod asks for an NVIDIA GPU and names no runtime"
    edits = [Edit(Action.SET, _CLASS, name)]
    return (Finding(Severity.FIX, None, _CLASS, cause, f"set runtimeClassName: {name}", edits, routine=True),)


@rule("node-selector", "Selects the GPU nodes by a label that all of them carry", gpu_only=True)
def node_selector(pod: Pod, context: Context) -> Iterable[Finding]:
    facts, policy = context.facts, context.policy
    labels = injection.node_selector(pod, policy, facts.fleet, facts.has_cluster)
    if not labels:
        return ()
    edits, shown = [], []
    for key, value in labels.items():
        edits.append(Edit(Action.SET, (*_SELECTOR, key), value))
        shown.append(f'{key}: "{value}"')
    cause = "the Pod belongs on a node with NVIDIA GPUs"
    return (
        Finding(
            Severity.FIX, None, _SELECTOR, cause, f"add nodeSelector {', '.join(shown)}", edits, routine=True
        ),
    )


@rule("tolerations", "Tolerates the nvidia.com/gpu taint, and the taints in the policy", gpu_only=True)
def tolerations(pod: Pod, context: Context) -> Iterable[Finding]:
    added = injection.tolerations(pod, context.policy, context.facts.fleet)
    if not added:
        return ()
    keys = ", ".join(dict.fromkeys(each.get("key") or "every taint" for each in added))
    edits = [Edit(Action.APPEND, _TOLERATIONS, dict(each)) for each in added]
    cause = "a taint may keep the Pod off the GPU nodes"
    return (
        Finding(Severity.FIX, None, _TOLERATIONS, cause, f"add a toleration for {keys}", edits, routine=True),
    )
