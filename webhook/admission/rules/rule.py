"""What a rule is, and what it is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypedDict, TypeVar, Unpack

from webhook.analysis.fleet.limit_ranges import Floors
from webhook.analysis.fleet.quotas import Quota
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.indices.searches import Searches
from webhook.model.pod.annotations import IGNORE
from webhook.model.pod.finding import Finding
from webhook.model.pod.model import Json, Pod
from webhook.model.policy.patterns import matches
from webhook.model.policy.settings import Policy

Need = tuple[str, str, str]
"""An object to read: kind, namespace and name."""


@dataclass(slots=True)
class Facts:
    """What is known of the cluster."""

    fleet: Fleet | None = None
    """None while nothing is known of the nodes."""
    objects: Mapping[Need, Json | None] = field(default_factory=dict)
    """An object that was found, or None for one that is absent. An unknown one has no entry."""
    is_live: bool = False
    """Whether there is a cluster to ask, even if it has not answered. Not so where nodes come from a file."""
    quotas: Mapping[str, Sequence[Quota]] = field(default_factory=dict)
    """The GPU quotas by namespace. They come from the fleet, and may be known when its nodes are not."""
    floors: Mapping[str, Floors] = field(default_factory=dict)
    """The same for what LimitRanges ask of each container."""

    def __post_init__(self) -> None:
        if self.fleet is not None:
            self.quotas, self.floors = self.fleet.quotas, self.fleet.floors
            self.fleet = self.fleet if self.fleet.knows_nodes else None

    @property
    def has_cluster(self) -> bool:
        """Live or from a file. Without one, the offline defaults are injected."""
        return self.is_live or self.fleet is not None


@dataclass
class Context:
    policy: Policy
    facts: Facts
    strict: bool
    user: str = ""
    groups: Sequence[str] = ()
    stored: Json | None = None
    """The object as it was, on an UPDATE."""

    @cached_property
    def searches(self) -> Searches:
        return Searches()


@dataclass(slots=True)
class WholeObject:
    """A Pod, a workload, or any other object that is reviewed."""

    raw: Json
    group: str
    kind: str
    namespace: str
    pods: list[Pod]
    """Its Pod templates, with their grants."""


Subject = TypeVar("Subject", Pod, WholeObject)
Check = Callable[[Subject, Context], Iterable[Finding]]
NeedsOf = Callable[[Pod], Iterable[Need]]


@dataclass(frozen=True)
class Rule(Generic[Subject]):
    id: str
    summary: str
    check: Check[Subject]
    gpu_only: bool = False
    """Runs only where there is a GPU container."""
    guard: bool = False
    """Protects isolation: a repair that can no longer be made becomes a denial. Other repairs lapse."""
    advisory: bool = False
    """A Pod's author may silence its warnings."""
    only_warns: bool = False
    """Not advisory, yet like those it stops no Pod if it crashes."""
    part_of: str = ""
    """The rule whose exemptions and severities cover this one too."""
    needs: NeedsOf | None = None
    """Names the objects that it reads from `facts.objects`."""


class RuleOptions(TypedDict, total=False):
    gpu_only: bool
    guard: bool
    advisory: bool
    only_warns: bool
    part_of: str
    needs: NeedsOf


class Registry(list[Rule[Subject]]):
    """A list of rules, and the decorator that adds one."""

    def __call__(
        self, rule_id: str, summary: str, **options: Unpack[RuleOptions]
    ) -> Callable[[Check[Subject]], Check[Subject]]:
        def register(check: Check[Subject]) -> Check[Subject]:
            self.append(Rule(rule_id, summary, check, **options))
            return check

        return register


rule = Registry[Pod]()
"""For a rule on one Pod or Pod template. Its findings' paths lead from the top of that Pod."""
object_rule = Registry[WholeObject]()
"""For a rule on a whole object. Its findings' paths lead from the top of that object."""


def named_severity(policy: Policy, namespace: str, *rule_ids: str) -> str | None:
    """What the policy sets for any of those ids. The last entry that matches wins."""
    for entry in reversed(policy.severities):
        if entry.rule in rule_ids and (not entry.namespaces or matches(namespace, entry.namespaces)):
            return entry.severity
    return None


def ignored_rules(pod: Pod) -> list[str]:
    return (pod.annotations.get(IGNORE) or "").replace(",", " ").split()
