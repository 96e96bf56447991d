"""What an audit was judged by, and what in that is about to change."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import NamedTuple

from webhook.analysis.fit.phrases import counted
from webhook.model.policy.modes import Mode
from webhook.model.policy.patterns import matches
from webhook.tools.audit.scan import Scan

_DAYS_OF_NOTICE = 14


class Expiry(NamedTuple):
    name: str
    last_day: date
    days_left: int
    """Negative once it has expired."""

    def __str__(self) -> str:
        if self.days_left < 0:
            return f"Exemption {self.name} expired after {self.last_day}; renew or delete it."
        when = f"in {counted(self.days_left, 'day')}" if self.days_left else "today"
        return f"Exemption {self.name} applies for the last time {when}, on {self.last_day} (UTC)."


def expiring(scan: Scan) -> list[Expiry]:
    """Of the exemptions that can reach what was audited, those that have expired or soon will."""
    today = datetime.now(UTC).date()
    dated = [
        Expiry(each.name, each.expires, (each.expires - today).days)
        for each in scan.installed.policy.exemptions
        if each.expires
        and (not (scan.namespace and each.namespaces) or matches(scan.namespace, each.namespaces))
    ]
    due = [each for each in dated if each.days_left <= _DAYS_OF_NOTICE]
    return sorted(due, key=lambda each: each.last_day)


def lines(scan: Scan) -> Iterator[str]:
    installed = scan.installed
    if scan.mode is None and Mode.WARN in scan.modes:
        yield "What is labelled warn was judged as warn, which denies nothing; preview with --mode enforce."
    if installed.policy_origin:
        yield f"The policy is the installed one, {installed.policy_origin}."
    elif installed.is_default_policy:
        yield "The policy is the default one."
    if installed.is_switched_off:
        yield (
            "gpu-warden is switched off, so nothing is checked now. "
            "Namespaces in its webhooks.excludeNamespaces were audited like any other."
        )
    if scan.passed_over:
        named = ", ".join(f"{name} ({why})" for name, why in sorted(scan.passed_over.items()))
        yield f"The webhook does not see {named}."
    yield from map(str, expiring(scan))
