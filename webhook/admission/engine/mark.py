"""The mark by which /mutate spares a sound Pod in `enforce` its second call.

It is written to metadata.selfLink. The API server clears that field before admission and never stores it,
so no copied or restored Pod carries a mark. It can still be forged, and isolation never rests on it.
"""

from webhook.admission.engine import records
from webhook.model.pod.finding import Finding
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.unvalidated import dig

FIELD = ("metadata", "selfLink")
PREFIX = "gpu-warden/"
TELL = PREFIX + "tell"
"""There is something for an Event, which only /validate can write."""
REINVOKED = PREFIX + "reinvoked"
"""There is no third pass, so sending the Pod again would repair nothing more."""


def _counted(pod: Json) -> str:
    """Stops matching when a later webhook adds a container and our second pass fails."""
    return f"{PREFIX}{len(pod['spec']['containers']) + len(pod['spec'].get('initContainers') or ())}"


def is_expected_on(pod: Pod) -> bool:
    return bool(pod.gpu_containers) or "resourceClaims" in pod.spec


def is_marked(pod: Json) -> bool:
    return dig(pod, FIELD) in (TELL, REINVOKED, _counted(pod))


def for_admitted(pod: Pod, findings: list[Finding]) -> str:
    """The mark to write; empty where the Pod needs none, or has it."""
    present = str(dig(pod.raw, FIELD) or "")
    if present == TELL or not all(each.routine for each in findings) or records.has_notable_changes(pod.raw):
        mark = TELL
    elif present.startswith(PREFIX):
        mark = REINVOKED
    else:
        mark = _counted(pod.raw) if is_expected_on(pod) else ""
    return mark if mark != present and pod.metadata else ""
