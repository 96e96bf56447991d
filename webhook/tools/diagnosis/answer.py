"""One cause and one fix."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field
from typing import Self

from webhook.model.pod.finding import Finding
from webhook.model.pod.model import Json
from webhook.tools.diagnosis.stack import Link


@dataclass
class Answer:
    reason: str
    """A fixed word for scripts. docs/troubleshooting.md lists them."""
    cause: str
    fix: str = ""
    _: KW_ONLY
    evidence: str = ""
    """The line of a log, a status or an Event that shows the cause."""
    short_of: Collection[str] = ()
    """The resources that it waits for others to give up."""
    holders: list[Json] = field(default_factory=list)
    reconfigurations: list[Json] = field(default_factory=list)
    link: Link | None = None
    """The link of a node's GPU stack that is broken. For a Pod's own symptom, the last that may be."""
    node: str = ""
    """The node at fault, once it has been examined."""
    stack_pod: str = ""
    """The Pod there that shows the fault, as namespace/name."""

    def node_fault(self) -> Json | None:
        if not self.node or self.link is None:
            return None
        return {"node": self.node, "link": self.link.word, "pod": self.stack_pod or None}

    @classmethod
    def of_finding(cls, reason: str, finding: Finding) -> Self:
        subject = f"{finding.container}: " if finding.container else ""
        return cls(reason, subject + finding.cause, ". ".join(filter(None, (finding.fix, finding.advice))))


def first_of(findings: list[Finding], *rules: str) -> Finding | None:
    return next((each for rule in rules for each in findings if each.rule == rule), None)
