"""Annotations by which a runtime or its plugins hand out devices behind the scheduler's back."""

from collections.abc import Iterator

from webhook.gpu.bypasses import DEVICE_ANNOTATIONS, PLATFORM_ANNOTATIONS
from webhook.pod.finding import Action, Edit, Finding, Severity
from webhook.pod.model import Pod
from webhook.rules.rule import Context, rule
from webhook.rules.visible_devices import HOW_TO_ASK


@rule("device-annotation", "CDI and NRI device annotations are removed; strict denies them", guard=True)
def device_annotation(pod: Pod, context: Context) -> Iterator[Finding]:
    for key in DEVICE_ANNOTATIONS.among(pod.annotations):
        path = ("metadata", "annotations", key)
        cause = f"the annotation {key} can add devices that the Pod was not granted"
        if context.strict:
            yield Finding(Severity.DENY, None, path, cause, "remove it", advice=HOW_TO_ASK)
        elif key in PLATFORM_ANNOTATIONS:
            yield Finding(
                Severity.WARN, None, path, cause, "remove it, unless your platform's set-up calls for it"
            )
        else:
            yield Finding(
                Severity.FIX, None, path, cause, "remove it", [Edit(Action.REMOVE, path)], advice=HOW_TO_ASK
            )
