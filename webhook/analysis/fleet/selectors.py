"""Taints, tolerations and node affinity, matched as the scheduler matches them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from webhook.model.pod.unvalidated import dig, integer, sequence, text

NO_SCHEDULE = "NoSchedule"
NO_EXECUTE = "NoExecute"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TERMS = ("affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    @property
    def passing(self) -> bool:
        """Kubernetes set it for a condition of the node, so the fix is not a toleration."""
        return self.key.startswith(("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/"))

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


CORDON = Taint("node.kubernetes.io/unschedulable", "", NO_SCHEDULE)


def tolerated(taint: Taint, tolerations: Iterable[Mapping[str, Any]]) -> bool:
    return any(
        toleration.get("effect") in (None, "", taint.effect)
        and toleration.get("key") in (None, "", taint.key)
        and (
            toleration.get("operator") not in (None, "", "Equal")
            or (toleration.get("value") or "") == taint.value
        )
        for toleration in tolerations
    )


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...]
    on_name: bool = False
    """One of `matchFields`, where the only field is the node's name."""

    def accepts(self, value: str | None) -> bool:
        """`value` is None for a node without the label."""
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        number, bound = integer(value), integer("".join(self.values))
        if number is None or bound is None or len(self.values) != 1:
            return False
        return number > bound if self.operator == "Gt" else self.operator == "Lt" and number < bound

    def __str__(self) -> str:
        return f"{self.key} {self.operator} {','.join(self.values)}".rstrip()


def read_requirement(entry: Mapping[str, Any], *, on_name: bool = False) -> Requirement:
    values = tuple(map(text, sequence(entry.get("values"))))
    return Requirement(text(entry.get("key")), text(entry.get("operator")), values, on_name)


def as_term(labels: Mapping[str, str]) -> list[Requirement]:
    return [Requirement(key, "In", (value,)) for key, value in labels.items()]


def required_terms(spec: Mapping[str, Any]) -> list[list[Requirement]]:
    """A node must meet all of one term. No terms: no affinity. An empty term matches no node."""
    return [
        [
            read_requirement(entry, on_name=field == "matchFields")
            for field in ("matchExpressions", "matchFields")
            for entry in term.get(field) or ()
        ]
        for term in dig(spec, TERMS) or ()
    ]


def written_term(term: Iterable[Requirement]) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for key, operator, values, on_name in term:
        entry = {"key": key, "operator": operator, **({"values": list(values)} if values else {})}
        written.setdefault("matchFields" if on_name else "matchExpressions", []).append(entry)
    return written


def affinity_of(terms: list[dict[str, Any]]) -> dict[str, Any]:
    return {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}
