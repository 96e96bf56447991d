"""Reviews each running Pod as if it were created again, and groups the findings by workload. Only reads."""

from collections.abc import Callable
from typing import NamedTuple

from webhook.cluster.client import ApiError, Client
from webhook.cluster.reads import Reader
from webhook.cluster.survey import read_fleet_objects
from webhook.engine import messages
from webhook.engine.messages import Tense
from webhook.engine.request import Request
from webhook.engine.review import needs, review
from webhook.errors import UserError
from webhook.fleet.snapshot import Fleet
from webhook.pod.finding import Finding, Severity
from webhook.pod.model import Json, controller_of, controller_or_pod
from webhook.policy.modes import Mode
from webhook.policy.settings import Policy
from webhook.rules.rule import Facts

_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# Controllers that another workload usually owns in turn.
_MIDDLE_OWNERS = (("/apis/apps/v1", "replicasets"), ("/apis/batch/v1", "jobs"))
_MIRROR = "kubernetes.io/config.mirror"


class Owner(NamedTuple):
    namespace: str
    kind: str
    name: str
    api_version: str
    uid: str


class Workload:
    def __init__(self) -> None:
        self.pods = 0
        self.findings: dict[str, Finding] = {}
        """By message, so that replicas count once."""

    @property
    def allowed(self) -> bool:
        return all(finding.severity != Severity.DENY for finding in self.findings.values())


class Scan:
    def __init__(self, client: Client, policy: Policy, mode: Mode, namespace: str | None) -> None:
        self._client = client
        self._policy = policy
        self._scope = f"/namespaces/{namespace}" if namespace else ""
        self._reader = Reader(client, deadline=10)
        self._fleet: Fleet | None = None
        self._parents: dict[str, Json] = {}
        self.mode = mode
        self.namespace = namespace
        self.workloads: dict[Owner, Workload] = {}
        self.gaps: list[str] = []
        """What could not be read, and what that costs."""

    async def run(self, on_progress: Callable[[int, int | None], None]) -> None:
        """Calls `on_progress` with the Pods seen so far, and their total where the API server gives it."""
        await self._read_surroundings()
        seen = 0
        async for page in self._client.pages(f"/api/v1{self._scope}/pods"):
            for pod in page["items"]:
                if self._would_be_reviewed(pod):
                    await self._review(pod)
            seen += len(page["items"])
            remaining = page["metadata"].get("remainingItemCount")
            on_progress(seen, None if remaining is None else seen + remaining)

    async def _read_surroundings(self) -> None:
        try:
            if self.namespace and await self._client.get(f"/api/v1{self._scope}") is None:
                raise UserError(
                    f'there is no namespace "{self.namespace}"; `kubectl get namespaces` lists them'
                )
        except ApiError as error:
            if error.status != 403:
                raise
        try:
            self._fleet = Fleet.from_objects(await read_fleet_objects(self._client), complete=True)
        except ApiError as error:
            self._note_gap(error, "placement and fit were not judged")
        for api, plural in _MIDDLE_OWNERS:
            try:
                async for page in self._client.pages(f"{api}{self._scope}/{plural}", accept=_METADATA_ONLY):
                    for metadata in (item["metadata"] for item in page["items"]):
                        if parent := controller_of(metadata):
                            self._parents[metadata["uid"]] = parent
            except ApiError as error:
                self._note_gap(error, f"{plural} stand for their owners")

    def _note_gap(self, error: ApiError, cost: str) -> None:
        if error.status != 403:
            raise error
        self.gaps.append(f"{cost}, as {error}")

    def _would_be_reviewed(self, pod: Json) -> bool:
        metadata = pod["metadata"]
        finished = (pod.get("status") or {}).get("phase") in ("Succeeded", "Failed")
        skipped = metadata["namespace"] == "kube-system" and not self.namespace
        return not (finished or skipped or _MIRROR in (metadata.get("annotations") or ()))

    async def _review(self, pod: Json) -> None:
        metadata = pod["metadata"]
        # The scheduler set nodeName; a new Pod would come without it.
        spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
        fresh = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        request = Request.creating(fresh, metadata["namespace"])
        objects = await self._reader.fetch(needs(request, self._policy))
        verdict = review(request, self._policy, Facts(self._fleet, objects, has_cluster=True), self.mode)
        workload = self.workloads.setdefault(self._owner(metadata), Workload())
        workload.pods += 1
        for finding in verdict.findings:
            if finding.severity == Severity.FIX:
                finding.message = messages.message(finding, Tense.LATER)
            finding.container, finding.edits = None, ()  # or each would keep its whole Pod in memory
            workload.findings.setdefault(finding.message, finding)

    def _owner(self, metadata: Json) -> Owner:
        owner = controller_or_pod(metadata)
        owner = self._parents.get(owner["uid"], owner)
        return Owner(metadata["namespace"], owner["kind"], owner["name"], owner["apiVersion"], owner["uid"])
