"""What a rule is, and what it is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from webhook.fleet.snapshot import Fleet
from webhook.pod.finding import Finding
from webhook.pod.model import Json, Pod
from webhook.policy.settings import Policy

Need = tuple[str, str, str]
"""An object to read: kind, namespace and name."""


@dataclass(slots=True)
class Facts:
    """What is known of the cluster."""

    fleet: Fleet | None = None
    """None while nothing is known of the nodes."""
    objects: Mapping[Need, Json | None] = field(default_factory=dict)
    """An object that was found, or None for one that is absent. An unknown one has no entry."""
    has_cluster: bool = False
    """Whether there is a cluster to ask, even if it has not answered. Offline defaults need False."""

    def __post_init__(self) -> None:
        self.has_cluster = self.has_cluster or self.fleet is not None


@dataclass(slots=True)
class Context:
    policy: Policy
    facts: Facts
    strict: bool
    final: bool = False
    """The Pod's spec can no longer be repaired: this is /validate, or the Pod exists."""


Check = Callable[[Pod, Context], Iterable[Finding]]
NeedsOf = Callable[[Pod], Iterable[Need]]


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    summary: str
    check: Check
    gpu_only: bool
    """Runs only for a Pod that has a GPU container."""
    guard: bool
    """Protects isolation: a repair that can no longer be made becomes a denial. Other repairs lapse."""
    needs: NeedsOf | None
    """Names the objects that it reads from `facts.objects`."""


REGISTERED: list[Rule] = []


def rule(
    rule_id: str, summary: str, *, gpu_only: bool = False, guard: bool = False, needs: NeedsOf | None = None
) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        REGISTERED.append(Rule(rule_id, summary, check, gpu_only, guard, needs))
        return check

    return register
