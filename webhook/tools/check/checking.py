"""Runs the engine over manifests."""

from dataclasses import dataclass, field
from functools import cached_property

from webhook.admission.engine.messages import Tense, message
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import admitted, review
from webhook.admission.engine.verdict import Verdict
from webhook.model.errors import UserError
from webhook.model.pod import templates
from webhook.model.pod.finding import Severity
from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import Json, dotted
from webhook.model.pod.unvalidated import mapping, text
from webhook.model.policy.modes import MODE_LABEL, NEVER_CHECKED, Mode, labelled_mode
from webhook.model.policy.settings import Policy
from webhook.model.text.documents import CURLY_QUOTES
from webhook.model.text.source import Source
from webhook.tools.check.loading import ManifestFile
from webhook.tools.check.offline_cluster import Neighbours, OfflineCluster
from webhook.tools.check.reader import Manifest, read_manifests


@dataclass
class Problem:
    """A rule's finding, or a remark on the text itself, at its line."""

    rule: str
    severity: Severity
    path: str
    message: str
    line: int
    excerpt: str
    routine: bool = False


def _excerpt(source: Source, line: int) -> str:
    return f"{'rendered' if source.template else line} | {source.line(line).strip()[:200]}"


@dataclass
class Result:
    manifest: Manifest
    namespace: str
    neighbours: Neighbours
    verdict: Verdict = field(default_factory=Verdict)
    skipped: str = ""
    """Why the webhook would not look at it."""

    @property
    def file(self) -> str:
        return self.manifest.source.name

    @property
    def line(self) -> int:
        return self.manifest.source.reported(self.manifest.line_of(()))

    @property
    def request(self) -> Request:
        return Request.creating(self.manifest.raw, self.namespace)

    @property
    def admitted(self) -> Json:
        return admitted(self.request, self.verdict) if self.manifest.raw else {}

    @cached_property
    def problems(self) -> list[Problem]:
        manifest, source = self.manifest, self.manifest.source
        found = []
        for each in self.verdict.findings:
            line = manifest.line_of(each.path)
            place = source.reported(line), _excerpt(source, line)
            found.append(
                Problem(each.rule, each.severity, dotted(each.path), each.message, *place, each.routine)
            )
        told = {(each.rule, each.line) for each in found if each.rule == CURLY_QUOTES}
        remarked = []
        for remark in () if self.skipped else dict.fromkeys(manifest.remarks):
            line, excerpt = source.reported(remark.line), _excerpt(source, remark.line)
            if (remark.rule, line) not in told:
                said = f"[{remark.rule}] line {line}: {remark.cause}; {remark.fix}"
                remarked.append(Problem(remark.rule, Severity.WARN, "", said, line, excerpt))
        return remarked + found

    @property
    def notable(self) -> list[Problem]:
        return [problem for problem in self.problems if not problem.routine]

    def config_map(self, name: str) -> Manifest | None:
        return self.neighbours.manifests.get(("ConfigMap", self.namespace, name))


def read_cluster(path: str) -> list[Manifest]:
    """The objects of --nodes."""
    found = read_manifests(path)
    if all((group_of(each.raw), each.kind) in templates.BUILT_IN for each in found):
        raise UserError(f"{path}: it holds no Node; save one with `kubectl get nodes -o yaml`")
    return found


@dataclass
class Checker:
    policy: Policy
    cluster: list[Manifest]
    namespace: str
    """For objects that name none."""
    mode: Mode | None
    """None: each namespace's own, if the input has its label, or else enforce."""
    may_only_warn: bool = True

    def _result(self, manifest: Manifest, neighbours: Neighbours) -> Result:
        is_namespace = manifest.kind == "Namespace"
        namespace = manifest.name if is_namespace else manifest.namespace or self.namespace
        result = Result(manifest, namespace, neighbours)
        stored = neighbours.facts.objects.get(("Namespace", "", namespace))
        labelled = labelled_mode(text(mapping(stored, "metadata", "labels").get(MODE_LABEL)))
        if namespace == NEVER_CHECKED:
            result.skipped = f"the webhook never sees {NEVER_CHECKED}"
        elif labelled is None:
            result.skipped = f'gpu-warden is off in the namespace "{namespace}"'
        elif manifest.raw:
            mode = self.mode or labelled
            mode = mode if self.may_only_warn or mode != Mode.WARN else Mode.ENFORCE
            result.verdict = review(result.request, self.policy, neighbours.facts, mode)
            for finding in result.verdict.findings:
                if finding.severity == Severity.FIX:  # nothing has happened to a Pod in a file
                    finding.message = message(finding, Tense.LATER)
        return result

    def check(self, files: list[ManifestFile]) -> list[Result]:
        cluster = OfflineCluster(files, self.cluster, self.namespace)
        results = []
        for file in files:
            neighbours = cluster.neighbours_of(file)
            results += [self._result(manifest, neighbours) for manifest in file.manifests]
        return results
