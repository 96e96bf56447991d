"""Annotations by which a runtime or its plugins hand out devices behind the scheduler's back."""

import re
from collections.abc import Iterator

from webhook.admission.rules.isolation.audience import has_node_to_itself
from webhook.admission.rules.isolation.grants import resource_to_ask_for
from webhook.admission.rules.rule import Context, rule
from webhook.model.gpu.bypasses import ALLOCATION_ANNOTATIONS, DEVICE_ANNOTATIONS, PLATFORM_ANNOTATIONS
from webhook.model.pod.finding import Action, Edit, Finding, Severity
from webhook.model.pod.model import Pod
from webhook.model.pod.unvalidated import mapping
from webhook.model.policy.patterns import matches


@rule("device-annotation", "CDI and NRI device annotations are removed; strict denies them", guard=True)
def device_annotation(pod: Pod, context: Context) -> Iterator[Finding]:
    for key in DEVICE_ANNOTATIONS.among(pod.annotations):
        path = ("metadata", "annotations", key)
        cause = f"the annotation {key} can add devices that the Pod was not granted"
        names_a_gpu = not pod.gpu_containers and re.search("nvidia|gpu", str(pod.annotations[key]))
        advice = (
            f'To use a GPU, add "{resource_to_ask_for(context)}: 1" under resources.limits.'
            if names_a_gpu
            else ""
        )
        if context.strict:
            yield Finding(Severity.DENY, None, path, cause, "remove it", advice=advice)
        elif key in PLATFORM_ANNOTATIONS:
            fix = "remove it, unless your platform's set-up calls for it"
            yield Finding(Severity.WARN, None, path, cause, fix, quiet=has_node_to_itself(pod, context))
        else:
            yield Finding(
                Severity.FIX, None, path, cause, "remove it", [Edit(Action.REMOVE, path)], advice=advice
            )


def _may_allocate(pod: Pod, context: Context) -> bool:
    writers = context.policy.allocation_writers
    if "system:nodes" in context.groups:
        return True
    if writers is not None:
        return any(matches(name, writers) for name in (context.user, *context.groups))
    # enforce trusts its authors, and would otherwise warn of every Pod that such a scheduler places.
    account = re.match("system:serviceaccount:([^:]*):", context.user)
    return not context.strict and account is not None and account[1] != pod.namespace


@rule(
    "allocation-annotation",
    "A HAMi or Volcano allocation that its scheduler did not write draws a warning; strict denies it",
    guard=True,
)
def allocation_annotation(pod: Pod, context: Context) -> Iterator[Finding]:
    is_update = context.stored is not None and pod.workload is None
    before = mapping(context.stored, "metadata", "annotations") if is_update else {}
    changed = [key for key in ALLOCATION_ANNOTATIONS.exact if pod.annotations.get(key) != before.get(key)]
    # audit has no requester, and the Pods that it reads have been through their scheduler.
    is_audited = not context.user and "uid" in pod.metadata
    if not changed or is_audited or (is_update and _may_allocate(pod, context)):
        return
    path = ("metadata", "annotations", changed[0])
    cause = f"the device plugin takes the Pod's card and share from {changed[0]}"
    if not is_update:
        severity = Severity.DENY if context.strict else Severity.WARN
        yield Finding(
            severity,
            None,
            path,
            f"{cause}, which is the scheduler's to write",
            f"remove {', '.join(changed)}",
        )
        return
    is_listed = context.policy.allocation_writers is not None
    yield Finding(
        Severity.DENY if context.strict and is_listed else Severity.WARN,
        None,
        path,
        f'{cause}, and "{context.user}" is not known as its scheduler or plugin',
        "leave it as it is, or ask your administrator to add that user to isolation.allocationWriters",
        raisable=is_listed,
    )
