"""One cause and one fix."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field
from typing import Self

from webhook.model.pod.finding import Finding
from webhook.model.pod.model import Json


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

    @classmethod
    def of_finding(cls, reason: str, finding: Finding) -> Self:
        subject = f"{finding.container}: " if finding.container else ""
        return cls(reason, subject + finding.cause, ". ".join(filter(None, (finding.fix, finding.advice))))


def first_of(findings: list[Finding], *rules: str) -> Finding | None:
    return next((each for rule in rules for each in findings if each.rule == rule), None)
