"""Runs the engine over manifests."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from webhook.admission.engine.messages import Tense, message
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import admitted, review, review_fragment
from webhook.admission.engine.verdict import Verdict
from webhook.model.errors import UserError
from webhook.model.pod import templates
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import Json, dotted
from webhook.model.pod.unvalidated import dig, mapping, text
from webhook.model.policy.modes import MODE_LABEL, NEVER_CHECKED, Mode, labelled_mode
from webhook.model.policy.settings import Policy
from webhook.model.text.documents import CURLY_QUOTES, REPEATED_KEY
from webhook.tools.check.fragments.parts import UNCHECKED
from webhook.tools.check.fragments.search import mentions_gpu
from webhook.tools.check.loading import ManifestFile
from webhook.tools.check.offline_cluster import Neighbours, OfflineCluster
from webhook.tools.check.reader import Manifest, read_manifests
from webhook.tools.check.tracing import Place, Values


@dataclass
class Problem:
    """A rule's finding, or a remark on the text itself, at its line."""

    rule: str
    severity: Severity
    path: str
    message: str
    file: str
    line: int
    excerpt: str
    routine: bool = False


def _shown(place: Place) -> tuple[str, int, str]:
    source, line = place
    excerpt = f"{'rendered' if source.template else line} | {source.line(line).strip()[:200]}"
    return source.name, source.reported(line), excerpt


@dataclass
class Result:
    manifest: Manifest
    namespace: str
    neighbours: Neighbours
    file: str
    line: int
    verdict: Verdict = field(default_factory=Verdict)
    problems: list[Problem] = field(default_factory=list)
    skipped: str = ""
    """Why the webhook would not look at it."""

    @property
    def request(self) -> Request:
        return Request.creating(self.manifest.raw, self.namespace)

    @property
    def admitted(self) -> Json:
        return admitted(self.request, self.verdict) if self.manifest.raw else {}

    @property
    def notable(self) -> list[Problem]:
        return [problem for problem in self.problems if not problem.routine]

    def config_map(self, name: str) -> Manifest | None:
        return self.neighbours.manifests.get(("ConfigMap", self.namespace, name))


def _place(finding: Finding, manifest: Manifest, values: Values | None) -> Place:
    path = finding.edits[0].path[-2:] if finding.path[-1:] == ("env",) and finding.edits else ()
    entry = finding.path + path[1:] if path[:1] == ("env",) else finding.path
    traced = values.origin(manifest, entry) if values and not finding.routine else None
    return traced or Place(manifest.source, manifest.line_of(finding.path))


@lru_cache(maxsize=1)  # asked for each object of a file in turn
def _routine_remarks(written: str) -> tuple[str, ...]:
    """In a file with no word of a GPU, a repeated key is a linter's business."""
    return (UNCHECKED,) if mentions_gpu(written) else (UNCHECKED, REPEATED_KEY)


def _problems(manifest: Manifest, findings: list[Finding], values: Values | None) -> list[Problem]:
    found = [
        Problem(
            each.rule,
            each.severity,
            dotted(each.path),
            each.message,
            *_shown(_place(each, manifest, values)),
            each.routine,
        )
        for each in findings
    ]
    told = {(each.rule, each.line) for each in found if each.rule == CURLY_QUOTES}
    remarked = []
    for rule, at, cause, fix in dict.fromkeys(manifest.remarks):
        file, line, excerpt = _shown(Place(manifest.source, at))
        if (rule, line) not in told:
            said = f"[{rule}] line {line}: {cause}; {fix}"
            is_routine = rule in _routine_remarks(manifest.source.text)
            remarked.append(Problem(rule, Severity.WARN, "", said, file, line, excerpt, is_routine))
    return remarked + found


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

    def _review_whole(self, result: Result, mode: Mode, *, is_base: bool) -> None:
        verdict = result.verdict = review(result.request, self.policy, result.neighbours.facts, mode)
        if is_base:  # an overlay may give it its GPU, but whoever is told of the void must hear the way out
            told = {each.container for each in verdict.findings if each.rule == "visible-devices"}
            verdict.findings = [
                each for each in verdict.findings if each.rule != "gpu-wanted" or each.container in told
            ]
            verdict.allowed = all(each.severity != Severity.DENY for each in verdict.findings)
        for finding in verdict.findings:
            if finding.severity == Severity.FIX:  # nothing has happened to a Pod in a file
                finding.message = message(finding, Tense.LATER)

    def _review_fragments(self, result: Result, mode: Mode) -> None:
        manifest, verdict = result.manifest, result.verdict
        # A rule on the whole object may have said it, and an alias repeats what its anchor has.
        said = {(each.rule, each.path) for each in verdict.findings}
        seen = set()
        for fragment in manifest.fragments:
            request = Request.creating(fragment.pod, result.namespace)
            own = review_fragment(request, self.policy, result.neighbours.facts, mode)
            verdict.allowed &= own.allowed
            for finding in own.findings:
                fragment.relocate(finding)
                written = id(dig(manifest.document.value, manifest.at + finding.path[:-1])), finding.path[-1:]
                if (finding.rule, finding.path) not in said and (finding.rule, written) not in seen:
                    seen.add((finding.rule, written))
                    verdict.findings.append(finding)

    def _result(self, manifest: Manifest, file: ManifestFile, neighbours: Neighbours) -> Result:
        is_namespace = manifest.kind == "Namespace"
        namespace = manifest.name if is_namespace else manifest.namespace or self.namespace
        line = manifest.source.reported(manifest.line_of(()))
        result = Result(manifest, namespace, neighbours, manifest.source.name, line)
        stored = neighbours.facts.objects.get(("Namespace", "", namespace))
        labelled = labelled_mode(text(mapping(stored, "metadata", "labels").get(MODE_LABEL)))
        if namespace == NEVER_CHECKED:
            result.skipped = f"the webhook never sees {NEVER_CHECKED}"
        elif labelled is None:
            result.skipped = f'gpu-warden is off in the namespace "{namespace}"'
        else:
            mode = self.mode or labelled
            mode = mode if self.may_only_warn or mode != Mode.WARN else Mode.ENFORCE
            if manifest.raw:
                self._review_whole(result, mode, is_base=file.role.is_base)
            self._review_fragments(result, mode)
            result.problems = _problems(manifest, result.verdict.findings, file.values)
        return result

    def check(self, files: list[ManifestFile]) -> list[Result]:
        cluster = OfflineCluster(files, self.cluster, self.namespace)
        results = []
        for file in (file for file in files if file.manifests):
            neighbours = cluster.neighbours_of(file)
            results += [self._result(manifest, file, neighbours) for manifest in file.manifests]
        return results


def by_file(result: Result) -> Iterator[Result]:
    """A rendered object is reported under each file that one of its findings comes from."""
    files = list(dict.fromkeys(each.file for each in result.notable)) or [result.file]
    for file in files:
        own = [each for each in result.notable if each.file == file]
        if files == [result.file]:
            yield result
        elif file == result.file:
            yield replace(result, problems=[each for each in result.problems if each.file == file])
        else:
            yield replace(result, file=file, line=own[0].line, problems=own)
