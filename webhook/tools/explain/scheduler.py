"""Picks, from the scheduler's tally of refusals, the one that keeps a Pod from its GPUs."""

import re
from collections.abc import Collection

from webhook.tools.diagnosis.answer import Answer

_TALLY = r"0/(\d+) nodes (?:are )?available: (.*?)\.?(?: preemption:.*)?"
# These refuse a node before its resources are looked at.
_EARLY = (
    ("untolerated taint", "add a toleration for the GPU nodes' taint"),
    ("Pod's node affinity/selector", "correct its nodeSelector or node affinity"),
    ("were unschedulable", "wait until a node is uncordoned"),
    ("free ports", "remove its hostPort, or choose another"),
    ("didn't satisfy plugin", "correct its node affinity"),
)
_LATE = (
    ("persistentvolumeclaim", "create that claim, or see why it is not bound: `kubectl describe pvc`"),
    ("volume", "use a volume that the GPU nodes can attach; this one may lie in another zone"),
    ("anti-affinity", "relax the Pod anti-affinity, or make it preferred"),
    ("pod affinity", "start the Pods that it must be near on a GPU node, or relax its Pod affinity"),
    ("topology spread", "set whenUnsatisfiable: ScheduleAnyway, or a larger maxSkew"),
    ("claim", "see `kubectl describe resourceclaims`"),
    ("Insufficient", "request less of that, or wait for a Pod there to end"),
    ("Too many pods", "wait for a Pod there to end"),
)


def _fix_among(fixes: tuple[tuple[str, str], ...], refusal: str) -> str:
    return next((fix for words, fix in fixes if words.lower() in refusal.lower()), "")


def _refusals(message: str) -> tuple[int, dict[str, int]]:
    """The number of nodes, and of those refused for each reason. A fault in the Pod itself refuses all."""
    tally = re.fullmatch(_TALLY, message, re.DOTALL)
    if not tally:
        return 0, {}
    total = int(tally[1])
    refusals: dict[str, int] = {}
    for part in re.split(r", (?=\d+ )", tally[2].partition(". ")[0]):
        count, _, rest = part.partition(" ")
        refusals |= {rest: int(count)} if count.isdecimal() else {part: total}
    return total, refusals


def _answer(reason: str, refusal: str, fix: str) -> Answer:
    return Answer(reason, f"the scheduler says: {refusal}", fix or "cure what the scheduler names")


def beyond_gpus(message: str, reason: str) -> Answer | None:
    """For a Pod that is known to have room on a node. What refuses the other nodes is of no interest."""
    _, refusals = _refusals(message)
    for words, fix in (*_LATE, _EARLY[3]):
        for refusal in refusals:
            if words.lower() in refusal.lower() and not refusal.startswith(("Insufficient", "Too many")):
                return _answer(reason, refusal, fix)
    return None


def by_tally(message: str, gpu_resources: Collection[str]) -> Answer | None:
    """For when nothing is known of the nodes but what the scheduler says."""
    total, refusals = _refusals(message)
    if not refusals:
        return None
    early = {each: count for each, count in refusals.items() if _fix_among(_EARLY, each)}
    short = {name: count for name in gpu_resources if (count := refusals.get(f"Insufficient {name}", 0))}
    late = [
        each for each in refusals if each not in early and each.removeprefix("Insufficient ") not in short
    ]
    if late and sum(early.values()) + max(short.values(), default=0) < total:
        # Some node has the GPUs free. "Insufficient cpu" may be said of the other nodes too, so it is last.
        refusal = min(late, key=lambda each: each.startswith("Insufficient"))
        return _answer("Unschedulable", refusal, _fix_among(_LATE, refusal))
    gpu_taint = next((each for each in early if "taint" in each and "gpu" in each.lower()), None)
    if short and not gpu_taint:
        fix = "wait for a Pod to free some, or ask for no more than one node has"
        if any("taint" in each for each in early):
            fix += "; if the tainted nodes are the GPU nodes, add a toleration"
        scarcest = [name for name, count in short.items() if count == max(short.values())]
        cause = f"no node that it may use has enough free {', '.join(scarcest)}"
        return Answer("Insufficient", cause, fix, short_of=scarcest)
    # Selectors are checked after taints, so a node that one refuses came closer.
    refusal = gpu_taint or min(early or refusals, key=lambda each: "taint" in each)
    return _answer("Unschedulable", refusal, _fix_among(_EARLY, refusal))
