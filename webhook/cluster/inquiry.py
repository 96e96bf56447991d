"""Reads what `explain` needs, and no more than it needs. A read that is refused costs only its detail."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from webhook.cluster.client import ApiError, Client
from webhook.cluster.family import Families, uid_of
from webhook.cluster.reads import Reader
from webhook.cluster.survey import read_cluster
from webhook.engine.request import Request
from webhook.engine.review import needs, review
from webhook.explain import on_node, owners, pending
from webhook.explain.answer import Answer
from webhook.explain.owners import is_a, is_pod
from webhook.explain.requests import gpu_amounts, holdings, mentions_gpus, with_grants
from webhook.explain.status import afresh, condition, is_active, phase
from webhook.fit.phrases import counted
from webhook.pod import templates
from webhook.pod.finding import Finding
from webhook.pod.model import Json
from webhook.policy.settings import Policy
from webhook.rules.rule import Facts

_LOG_TAIL = {"tailLines": 300, "limitBytes": 2**20}
_SLOW_START = timedelta(minutes=10)
WAITS_FOR_ROOM = ("Busy", "Insufficient", "Quota")


@dataclass
class Explanation:
    subject: Json
    answer: Answer
    pod: Json | None = None
    """The Pod that the answer is about."""


class Inquiry:
    def __init__(self, client: Client, namespace: str, policy: Policy) -> None:
        self._client = client
        self._path = f"/api/v1/namespaces/{namespace}"
        self._namespace = namespace
        self._policy = policy
        self._now = datetime.now(UTC)
        self._cluster: pending.Cluster | None = None
        self._events: list[Json] | None = None
        self.gaps: dict[str, str] = {}
        """By what could not be read, what the user should know of that."""

    async def _read_cluster(self) -> pending.Cluster | None:
        if self._cluster is None and "nodes" not in self.gaps:
            try:
                self._cluster = await read_cluster(self._client, self._policy)
            except ApiError as error:
                if error.status != 403:
                    raise
                self.gaps["nodes"] = "you may not list Nodes, so what fits where was not judged"
        return self._cluster

    async def _warnings(self, raw: Json) -> list[Json]:
        if self._events is None:
            self._events = []
            try:
                self._events = await self._client.items(
                    f"{self._path}/events", {"fieldSelector": "type=Warning"}
                )
            except ApiError as error:
                self.gaps["events"] = f"Events were not read, as {error}"
        return [each for each in self._events if each["involvedObject"].get("uid") == uid_of(raw)]

    async def _log(self, pod: Json, failure: on_node.Failure) -> str | None:
        query = {"container": failure.container, "previous": str(failure.restarted).lower()}
        try:
            return await self._client.text(
                f"{self._path}/pods/{pod['metadata']['name']}/log", {**query, **_LOG_TAIL}
            )
        except ApiError as error:
            self.gaps.setdefault("logs", f"a log was not read, as {error}")
            return None

    async def _findings(self, raw: Json, cluster: pending.Cluster | None = None) -> list[Finding]:
        request = Request.creating(afresh(raw), self._namespace)
        claims = [need for need in needs(request, self._policy) if need[0] != "ConfigMap"]
        facts = Facts(cluster and cluster.fleet, await Reader(self._client).fetch(claims))
        return review(request, self._policy, facts).findings

    def _is_troubled(self, pod: Json) -> bool:
        if "deletionTimestamp" in pod["metadata"] or phase(pod) == "Succeeded":
            return False
        unwell = phase(pod) != "Running" or condition(pod, "Ready", "False")
        return bool(unwell or on_node.first_failure(pod, self._now))

    async def of_pod(self, raw: Json) -> Answer:
        pod = with_grants(raw, self._namespace, self._policy)
        if answer := on_node.rejected(raw) or pending.gated(raw):
            return answer
        if failure := on_node.first_failure(raw, self._now):
            log = await self._log(raw, failure) if failure.ended else None
            return on_node.failed(failure, log, pod, await self._findings(raw))
        if phase(raw) != "Pending":
            return on_node.running(raw)
        if raw["spec"].get("nodeName"):
            return on_node.starting(raw, await self._warnings(raw))
        cluster = await self._read_cluster()
        findings = await self._findings(raw, cluster)
        if "resourceClaims" in pod.spec and (
            answer := pending.awaits_claims(pod, await self._warnings(raw), findings)
        ):
            return answer
        return pending.from_cluster(pod, cluster, findings) if cluster else pending.from_scheduler(pod)

    async def of_workload(self, head: Json, families: Families) -> Explanation | None:
        """None if nothing is wrong with it."""
        if owners.has_ended(head) or "deletionTimestamp" in head["metadata"]:
            return None
        found = await self._first_trouble(head, families)
        if found:
            self.look_around(found, families)
        return found

    def look_around(self, found: Explanation, families: Families) -> None:
        """Where GPUs are short, the rest of the namespace may show who has them."""
        answer = found.answer
        if answer.reason in WAITS_FOR_ROOM:
            own = holdings(families.pods(), self._policy)
            holders = answer.holders or [
                each for each in own if any(name in answer.cause for name in each["holds"])
            ]
            found.answer = replace(self._stuck_rollout(found, holders, families) or answer, holders=holders)

    async def _first_trouble(self, head: Json, families: Families) -> Explanation | None:
        members = list(families.members(head))
        pods = list(filter(is_pod, members))
        short = [each for each in members if self._lacks_pods(each, families)]
        for controller in short:
            if refusal := owners.refusal(controller, await self._warnings(controller)):
                return Explanation(head, owners.not_created(refusal))
        # A failed Pod that has been replaced is history.
        gave_up = short or is_pod(head) or any(condition(each, "Failed") for each in members)
        troubled = [each for each in pods if self._is_troubled(each) and (gave_up or is_active(each))]
        if troubled:
            pod = min(troubled, key=self._urgency)
            return Explanation(head, await self.of_pod(pod), pod)
        stopped = [each for each in members if condition(each, "Failed") or owners.is_suspended(each)]
        for controller in (*short, *(each for each in stopped if not is_a(each, "batch", "CronJob"))):
            findings = await self._findings(head, await self._read_cluster())
            foreseen = None if condition(controller, "Failed") else owners.foreseen(findings)
            return Explanation(head, foreseen or owners.without_pods(controller))
        return None

    def _urgency(self, pod: Json) -> tuple[bool, bool, bool]:
        """A crash comes before a wait for a node, and that before a Pod that is only slow."""
        failed = on_node.first_failure(pod, self._now) or on_node.rejected(pod)
        return not failed, not is_active(pod), bool(pod["spec"].get("nodeName"))

    def _lacks_pods(self, raw: Json, families: Families) -> bool:
        """Only for what makes Pods itself. A workload that makes other workloads is judged by them."""
        children = families.children(raw)
        if (
            "spec" not in raw
            or is_pod(raw)
            or is_a(raw, "batch", "CronJob")
            or not all(map(is_pod, children))
        ):
            return False
        if is_a(raw, "apps", "Deployment") and "replicasets" in families.refused:
            return False
        has_template = templates.find(raw, templates.group_of(raw), raw["kind"])
        return bool(has_template) and owners.lacks_pods(raw, children)

    def _stuck_rollout(self, found: Explanation, holders: list[Json], families: Families) -> Answer | None:
        holding = {(each["namespace"], each["pod"]) for each in holders}
        for deployment in families.deployments():
            revisions = families.children(deployment)
            new = owners.newest_revision(revisions)
            # The Pod that waits is the new revision's, or with no Pod the Deployment is the one asked about.
            waiting, head = (found.pod, new) if found.pod else (deployment, found.subject)
            if not (new and head and uid_of(waiting) in map(uid_of, families.members(head))):
                continue
            wanted = gpu_amounts(new["spec"]["template"], self._policy)
            old = [pod for each in revisions if each is not new for pod in families.children(each)]
            for pod in old:
                if is_pod(pod) and (self._namespace, pod["metadata"]["name"]) in holding:
                    return owners.stuck_rollout(deployment, wanted, gpu_amounts(pod, self._policy))
        return None

    def is_trouble(self, found: Explanation) -> bool:
        """Not so a workload that its owner has paused, or a new Pod that pulls its image or loads a model."""
        if found.pod and found.answer.reason in ("Starting", "NotReady") and not found.answer.evidence:
            return (
                self._now - datetime.fromisoformat(found.pod["metadata"]["creationTimestamp"]) > _SLOW_START
            )
        return found.answer.reason != "Suspended"

    def all_is_well(self, head: Json, families: Families) -> Explanation:
        running = [each for each in families.members(head) if is_pod(each) and is_active(each)]
        state = "it has finished" if owners.has_ended(head) else f"it runs {counted(len(running), 'Pod')}"
        return Explanation(head, Answer("Healthy", f"nothing is wrong: {state}"))

    async def uses_gpus(self, head: Json, families: Families) -> bool:
        """Whether it asks for one, tries to, or shows that it expects one."""
        newest_pod = next(filter(is_pod, families.members(head)), head)
        for raw in (head, newest_pod):
            for template in templates.find(raw, templates.group_of(raw), raw["kind"]):
                if mentions_gpus(template.raw, self._policy):
                    return True
        return any(each.rule == "gpu-wanted" for each in await self._findings(newest_pod))
