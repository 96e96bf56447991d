"""Pods that something holds back, and may change or send elsewhere before they are scheduled."""

from webhook.model.pod.kinds import kind_of
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.unvalidated import dig, mapping

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_MULTI_KUEUE = "kueue.x-k8s.io/multikueue"


def _switches(pod: Pod) -> list[Json]:
    if pod.workload is None:
        return []
    kind = kind_of(pod.workload)
    return [mapping(dig(pod.workload, at)) for at in (*kind.switches, kind.job_template) if at]


def is_queued(pod: Pod) -> bool:
    own, workloads = pod.metadata.get("labels") or (), mapping(pod.workload, "metadata", "labels")
    return QUEUE_LABEL in own or QUEUE_LABEL in workloads


def _runs_elsewhere(pod: Pod) -> bool:
    return any(each.get("managedBy") == _MULTI_KUEUE for each in _switches(pod))


def is_held(pod: Pod) -> bool:
    """Whatever releases it may first change it, or add nodes for it."""
    suspended = any(each.get("suspend") is True for each in _switches(pod))
    return suspended or bool(pod.spec.get("schedulingGates")) or is_queued(pod) or _runs_elsewhere(pod)


def hides_fit(pod: Pod) -> bool:
    """Kueue changes where a Pod may run and never its size, so a queued Pod can still be judged on that."""
    return _runs_elsewhere(pod) if is_queued(pod) else is_held(pod)


def is_placed_later(pod: Pod) -> bool:
    """Its selectors and tolerations are yet to come, from Kueue or from another object."""
    return is_queued(pod) or kind_of(pod.workload).placed_later
