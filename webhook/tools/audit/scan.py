"""Reviews each running Pod as if it were created again, and groups the findings by workload. Only reads."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from webhook.admission.engine import messages, records
from webhook.admission.engine.catalog import OBJECT_RULES
from webhook.admission.engine.request import MIRROR, Request
from webhook.admission.engine.review import needs, review
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.config_maps import WITHHELD
from webhook.admission.rules.rule import Facts
from webhook.analysis.fleet.collections import NODES
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.holdings import owner_of
from webhook.kube.client import ApiError, Client
from webhook.kube.installation import Installation
from webhook.kube.listing import list_permitted, read_fleet
from webhook.kube.owners import Owners
from webhook.kube.reads import Objects, Reader
from webhook.model.pod.annotations import CHANGES, recorded_rules
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.kinds import BUILT_IN_WORKLOADS
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.status import afresh, has_ended, has_failed, has_succeeded
from webhook.model.pod.unvalidated import mapping
from webhook.model.policy.modes import MODE_LABEL, Mode, labelled_mode

_OBJECT_RULE_IDS = {rule.id for rule in OBJECT_RULES}
# Release 0.1.0 did not mark which of a Pod's recorded changes were more than routine.
_NEVER_ROUTINE = ("[privileged]", "[gpu-indices]")
# Routine repairs without which a sound Pod may not be placed, or may start without its GPU.
TOLERATIONS = "tolerations"
_RELIED_ON = (TOLERATIONS, "runtime-class", "node-selector")


class Owner(NamedTuple):
    namespace: str
    kind: str
    name: str
    api_version: str
    uid: str

    @classmethod
    def of(cls, namespace: str, reference: Json) -> Self:
        return cls(namespace, reference["kind"], reference["name"], reference["apiVersion"], reference["uid"])


@dataclass
class Audited:
    """A workload, or a Namespace or ResourceQuota that has a finding."""

    mode: Mode
    is_workload: bool = True
    pods: int = 0
    findings: dict[str, Finding] = field(default_factory=dict)
    """By message, so that replicas count once."""
    repairs: dict[str, None] = field(default_factory=dict)
    """What the webhook did to its Pods when they were created, in order."""
    pods_with: Counter[str] = field(default_factory=Counter)
    """How many of its Pods have each finding or repair. What concerns the whole workload is absent."""

    @property
    def allowed(self) -> bool:
        return all(finding.severity != Severity.DENY for finding in self.findings.values())

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.severity == Severity.FIX:
                finding.message = messages.message(finding, messages.Tense.LATER)
            # Or each would keep its whole Pod in memory.
            finding.container, finding.edits, finding.suggestion, finding.config_texts = None, (), (), None
            self.findings.setdefault(finding.message, finding)


def _repairs(pod: Json) -> list[str]:
    recorded = mapping(pod, "metadata", "annotations").get(CHANGES, "").splitlines()
    earlier = [line for line in recorded if line.startswith(_NEVER_ROUTINE) and "; gpu-warden " in line]
    return records.notable_changes(pod) or earlier


def _misplaced(pod: Json, as_placed: Verdict) -> Iterator[Finding]:
    """A Pod from before its namespace's allowance may run on a GPU that its next one will not get."""
    for finding in as_placed.findings:
        if finding.rule == "gpu-allowance" and finding.path == ("spec", "nodeName"):
            cause = f"it runs on {pod['spec']['nodeName']}, whose GPUs its namespace may not use"
            told = Finding(Severity.WARN, None, finding.path, cause, "recreate it", rule=finding.rule)
            told.message = messages.message(told)
            yield told


class Scan:
    def __init__(
        self, client: Client, installed: Installation, mode: Mode | None, namespace: str | None
    ) -> None:
        """With no `mode`, each namespace has its label's."""
        self._client = client
        self._scope = f"/namespaces/{namespace}" if namespace else ""
        self._reader = Reader(client)
        self._fleet: Fleet | None = None
        self._owners = Owners(client, namespace or "")
        self._with_pods: set[str] = set()
        """The uid of everything that owns a Pod, at any remove."""
        self._labelled: dict[str, Mode | None] = {}
        self._read: Objects = {}
        self.installed = installed
        self.mode = mode
        self.namespace = namespace
        self.audited: dict[Owner, Audited] = {}
        self.dependents: dict[Owner, set[str]] = {}
        """The workloads whose Pods get their placement from the webhook, and by which rules."""
        self.usual_mode = mode or Mode.ENFORCE
        """That of the one namespace, or else of an unlabelled one."""
        self.passed_over: dict[str, str] = {}
        """The namespaces that the webhook does not see, and why."""
        self.gaps: dict[str, None] = dict.fromkeys(filter(None, [installed.gap]))
        """What could not be read, and what that costs."""

    @property
    def modes(self) -> list[Mode]:
        used = {each.mode for each in self.audited.values()}
        return [mode for mode in Mode if mode in used] or [self.usual_mode]

    def in_order(self) -> list[tuple[Owner, Audited]]:
        return sorted(self.audited.items(), key=lambda item: item[0])

    async def run(self, on_progress: Callable[[int, int | None], None]) -> None:
        """Calls `on_progress` with the Pods seen so far, and their total where the API server gives it."""
        await self._read_namespaces()
        await self._read_fleet()
        seen = 0
        async for page in self._client.pages(f"/api/v1{self._scope}/pods"):
            self._read.clear()
            for pod in page["items"]:
                await self._review_pod(pod)
            seen += len(page["items"])
            remaining = page["metadata"].get("remainingItemCount")
            on_progress(seen, None if remaining is None else seen + remaining)
        for each in BUILT_IN_WORKLOADS:
            if not each.is_revision:
                path = f"{each.api}{self._scope}/{each.resource}"
                async for raw in self._listed(
                    path, "quotas, rollouts and workloads with no Pod were not judged"
                ):
                    await self._review_workload(raw)
        async for raw in self._listed(f"/api/v1{self._scope}/resourcequotas", "quotas were not judged"):
            await self._review_other(raw, raw["metadata"]["namespace"])
        self.gaps |= dict.fromkeys(self._owners.gaps)

    async def _listed(self, path: str, cost: str) -> AsyncIterator[Json]:
        """`cost` is what the user loses who may not list them."""
        try:
            async for page in self._client.pages(path):
                self._read.clear()
                for item in page["items"]:
                    yield item
        except ApiError as error:
            if error.status != 403:
                raise
            if not any(gap.startswith(cost) for gap in self.gaps):
                self.gaps[f"{cost}, as you may not list {path.rpartition('/')[2]}"] = None

    async def _read_namespaces(self) -> None:
        cost = "mode labels were not read"
        if not self.namespace:
            found = [each async for each in self._listed("/api/v1/namespaces", cost)]
        elif own := await self._client.require_namespace(self.namespace):
            found = [own]
        else:
            found = []
            self.gaps[f"{cost}, as you may not get the namespace"] = None
        for raw in found:
            name = raw["metadata"]["name"]
            if (label := mapping(raw, "metadata", "labels").get(MODE_LABEL)) is not None:
                self._labelled[name] = labelled_mode(label)
                await self._review_other(raw, name)
        if self.namespace:  # so that even an empty one is named with its mode, or as passed over
            self.usual_mode = self._mode_of(self.namespace) or self.usual_mode

    async def _read_fleet(self) -> None:
        nodes = await list_permitted(self._client, NODES)
        self._fleet, failures = await read_fleet(self._client, nodes, self.namespace or "")
        self.gaps |= dict.fromkeys(failures.values())
        if nodes is None:
            self.gaps["placement and fit were not judged, as you may not list nodes"] = None

    def _mode_of(self, namespace: str) -> Mode | None:
        if namespace in self.installed.never_checked:
            self.passed_over[namespace] = "never checked"
            return None
        if not (mode := self.mode or self._labelled.get(namespace, Mode.ENFORCE)):
            self.passed_over[namespace] = "labelled off"
        return mode

    async def _findings(self, raw: Json, namespace: str, mode: Mode) -> list[Finding]:
        request, policy = Request.creating(afresh(raw), namespace), self.installed.policy
        wanted = needs(request, policy)
        self._read |= await self._reader.fetch([need for need in wanted if need not in self._read])
        if any(self._read.get(need) is WITHHELD for need in wanted):
            self.gaps["config files were not judged where you may not get their ConfigMaps"] = None
        facts = Facts(self._fleet, self._read, is_live=True)
        verdict = review(request, policy, facts, mode)
        findings = verdict.findings + (verdict.untold if request.is_pod else [])
        if request.is_pod and policy.models_for(namespace) is not None:
            findings += _misplaced(raw, review(Request.creating(raw, namespace), policy, facts, mode))
        if any(each.retry for each in findings):  # our read was slow, which says nothing of the Pod
            self.gaps["some ConfigMaps could not be read in time, and were not judged"] = None
        return [each for each in findings if not each.retry]

    async def _lineage(self, raw: Json) -> list[Json]:
        """References to the object itself, and to each owner above it."""
        return [raw | raw["metadata"], *await self._owners.upwards_from(owner_of(raw))]

    async def _review_pod(self, pod: Json) -> None:
        metadata = pod["metadata"]
        if has_ended(pod) or MIRROR in mapping(metadata, "annotations"):
            return
        if mode := self._mode_of(namespace := metadata["namespace"]):
            lineage = await self._lineage(pod)
            self._with_pods.update(each["uid"] for each in lineage[1:])
            owner = Owner.of(namespace, lineage[-1])
            findings, repairs = await self._findings(pod, namespace, mode), _repairs(pod)
            workload = self.audited.setdefault(owner, Audited(mode))
            workload.pods += 1
            workload.repairs |= dict.fromkeys(repairs)
            workload.add(findings)
            workload.pods_with.update({*repairs, *(each.message for each in findings)})
            self._note_dependent(owner, recorded_rules(Pod(pod, namespace)))  # it has what they would add

    def _note_dependent(self, owner: Owner, rules: Iterable[str]) -> None:
        if relied_on := {rule for rule in rules if rule in _RELIED_ON}:
            self.dependents.setdefault(owner, set()).update(relied_on)

    async def _review_workload(self, raw: Json) -> None:
        """Its Pods speak for its template. One that has none, as between a CronJob's runs, speaks itself."""
        namespace = raw["metadata"]["namespace"]
        if has_succeeded(raw) or has_failed(raw) or not (mode := self._mode_of(namespace)):
            return
        findings = await self._findings(raw, namespace, mode)
        owner = Owner.of(namespace, (await self._lineage(raw))[-1])
        if raw["metadata"]["uid"] in self._with_pods and owner in self.audited:
            self.audited[owner].add(each for each in findings if each.rule in _OBJECT_RULE_IDS)
            return
        if self._labelled.get(namespace) in (Mode.ENFORCE, Mode.STRICT):
            self._note_dependent(owner, (each.rule for each in findings))
        if not all(each.routine for each in findings):
            self.audited.setdefault(owner, Audited(mode)).add(findings)

    async def _review_other(self, raw: Json, namespace: str) -> None:
        if (mode := self._mode_of(namespace)) and (findings := await self._findings(raw, namespace, mode)):
            owner = Owner.of(namespace, raw | raw["metadata"])
            self.audited.setdefault(owner, Audited(mode, is_workload=False)).add(findings)
