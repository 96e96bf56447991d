"""The annotations by which /mutate spares a sound Pod in `enforce` its second call.

They are stored, so a copy of a Pod has them too, and anyone can write them. Isolation never rests on them.
"""

from webhook.model.pod.annotations import CHANGES, NOTABLE, WARNED
from webhook.model.pod.finding import Finding
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.unvalidated import mapping


def is_expected_on(pod: Pod) -> bool:
    return bool(pod.gpu_containers) or "resourceClaims" in pod.spec


def is_marked(pod: Json) -> bool:
    annotations = mapping(pod, "metadata", "annotations")
    return CHANGES in annotations or NOTABLE in annotations


def for_admitted(pod: Pod, findings: list[Finding], recorded: dict[str, str]) -> dict[str, str]:
    """What to write besides `recorded`. A Pod with a record of its repairs mostly needs nothing more."""
    if not pod.metadata or NOTABLE in recorded or NOTABLE in pod.annotations:
        return {}
    if not all(each.routine for each in findings):
        return {NOTABLE: WARNED}
    has_record = CHANGES in recorded or CHANGES in pod.annotations
    return {CHANGES: ""} if is_expected_on(pod) and not has_record else {}
