"""The answer to one review."""

from dataclasses import dataclass, field

from webhook.admission.engine.limits import MOST_FINDINGS
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Json
from webhook.model.pod.templates import Template

# Past 4,096 characters of warnings in all, the API server cuts each at 256 and drops the last ones.
_WARNING_BUDGET = 3800
_MOST_DENIALS = 100


@dataclass(slots=True)
class Verdict:
    allowed: bool = True
    findings: list[Finding] = field(default_factory=list)
    """Their paths lead from the top of the reviewed object."""
    untold: list[Finding] = field(default_factory=list)
    """The quiet ones, for whoever asks for more than an author hears. Their paths lead from the Pod."""
    told: list[str] = field(default_factory=list)
    """Every message for the client but the denials."""
    patch: list[Json] = field(default_factory=list)
    marked_patch: list[Json] = field(default_factory=list)
    """The same with the mark for /validate, where that takes more. `check` and `audit` show none."""
    previews: list[tuple[Template, list[Json]]] = field(default_factory=list)
    """For a workload, the patch that each template's Pods will get."""
    exemptions: list[str] = field(default_factory=list)
    overrides: list[tuple[str, str]] = field(default_factory=list)
    """The rule and its severity, where the policy changed or silenced a finding."""
    room: int = MOST_FINDINGS
    """How many more findings this review may collect."""
    size: int = 0
    """Of the Pods and templates that it has judged so far."""
    crashes: list[tuple[str, Exception]] = field(default_factory=list)

    @property
    def sent_patch(self) -> list[Json]:
        return self.marked_patch or self.patch

    @property
    def code(self) -> int:
        """The HTTP status of a denial. Clients and controllers send a request again after 429."""
        return 429 if all(each.retry for each in self.findings if each.severity == Severity.DENY) else 403

    @property
    def denial(self) -> str:
        lines = list(dict.fromkeys(each.message for each in self.findings if each.severity == Severity.DENY))
        if len(lines) > _MOST_DENIALS:
            lines[_MOST_DENIALS:] = [_rest(len(lines) - _MOST_DENIALS)]
        return lines[0] if len(lines) == 1 else "\n".join([f"{len(lines)} things to change:", *lines])

    @property
    def warnings(self) -> list[str]:
        if sum(map(len, self.told)) <= _WARNING_BUDGET:
            return self.told
        kept, room = [], _WARNING_BUDGET
        for line in self.told:
            room -= len(line)
            if room < 0:
                break
            kept.append(line)
        return [*kept, _rest(len(self.told) - len(kept))]

    @property
    def audit(self) -> dict[str, str]:
        """Annotations for the API server's audit log."""
        annotations = {}
        if self.findings:
            annotations["findings"] = ",".join({f"{each.rule}={each.severity}": 0 for each in self.findings})
        if self.exemptions:
            annotations["exemptions"] = ",".join(self.exemptions)
        if self.overrides:
            annotations["severities"] = ",".join(map("=".join, self.overrides))
        return annotations


def _rest(count: int) -> str:
    return f"and {count} more; `gpu-warden check FILE` lists them all"
