"""Reads what `explain` needs, and no more than it needs. A read that is refused costs only its detail."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from webhook.admission.engine.grants import assign_unread
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import needs, review
from webhook.admission.rules.rule import Facts
from webhook.analysis.fit.demand import resource_names
from webhook.analysis.fit.phrases import counted
from webhook.analysis.fleet.collections import NODES
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.cluster import Inventory
from webhook.analysis.inventory.holdings import read_holding
from webhook.kube.client import Client
from webhook.kube.discovery import ServedKind
from webhook.kube.listing import list_permitted
from webhook.kube.reads import Reader
from webhook.model.gpu import mig
from webhook.model.pod import field_types, templates
from webhook.model.pod.finding import Finding
from webhook.model.pod.kinds import group_of
from webhook.model.pod.model import Json, Pod
from webhook.model.pod.status import (
    afresh,
    created_at,
    has_ended,
    has_failed,
    has_succeeded,
    is_active,
    is_pod,
    is_terminating,
    phase,
)
from webhook.model.policy.settings import Policy
from webhook.tools.diagnosis.answer import Answer
from webhook.tools.diagnosis.containers import Failure, first_failure
from webhook.tools.diagnosis.evidence import Evidence
from webhook.tools.diagnosis.gpu_nodes import GpuCluster, read_gpu_cluster
from webhook.tools.diagnosis.known_errors import SANDBOX_CHANGED
from webhook.tools.diagnosis.node import diagnose
from webhook.tools.explain import broken_nodes, missing_pods, on_node, pending, rollout
from webhook.tools.explain.owner_graph import OwnerGraph, read_owner_graph
from webhook.tools.explain.running import RunningPods

_MOST_RUNNING = 5  # of one workload's Pods, which are alike
_PASSING = ("Starting", "NotReady", "Terminating")
_PATIENCE = timedelta(minutes=10)


@dataclass
class Explanation:
    subject: Json
    answer: Answer
    pod: Json | None = None
    """The Pod that the answer is about."""
    controller: Json | None = None
    """Or the controller whose Pods are refused."""


def _mentions_gpus(template: Json, policy: Policy) -> bool:
    if field_types.faults(template):  # a custom resource may hold anything
        return False
    pod = assign_unread(Pod(template, ""), policy)
    tries = any("gpu" in name.lower() or mig.is_attempt(name) for name in resource_names(pod))
    return bool(pod.gpu_containers or tries or "nvidia" in (pod.spec.get("runtimeClassName") or ""))


class Explainer:
    """For one `namespace`, or with an empty one for all. `looks_inside` lets it run a command in a Pod."""

    def __init__(self, client: Client, namespace: str, policy: Policy, *, looks_inside: bool = False) -> None:
        self._client = client
        self._namespace = namespace
        self._policy = policy
        self._now = datetime.now(UTC)
        self._cluster: GpuCluster | None = None
        self._faults: dict[str, Answer | None] = {}
        self._evidence = Evidence(client)
        self._running = RunningPods(client, policy, self._evidence, looks_inside=looks_inside)
        self.gaps = self._evidence.gaps

    async def _read_inventory(self) -> Inventory | None:
        if self._cluster is None and NODES.resource not in self.gaps:
            if (nodes := await list_permitted(self._client, NODES)) is None:
                self.gaps[NODES.resource] = "you may not list Nodes, so what fits where was not judged"
            else:
                self._cluster = await read_gpu_cluster(self._client, self._policy, nodes, self._namespace)
                self.gaps |= self._cluster.inventory.failures
        return self._cluster.inventory if self._cluster else None

    async def _fault_of(self, name: str) -> Answer | None:
        if name not in self._faults and self._cluster and (node := self._cluster.nodes.get(name)):
            self._faults[name] = await diagnose(node, self._cluster.inventory, self._evidence)
        return self._faults.get(name)

    async def _followed_to_node(self, answer: Answer, node: str) -> Answer:
        """A symptom that the node may have caused gives way to a link that broke before it."""
        if answer.link is None:
            return answer
        if not await self._read_inventory():
            return replace(answer, fix=f"{answer.fix}. An administrator can run `gpu-warden doctor {node}`")
        fault = await self._fault_of(node)
        if not fault or fault.link is None or fault.link > answer.link or fault.reason == answer.reason:
            return answer
        cause = f"{answer.cause}. The likely reason is that {fault.cause}"
        return replace(fault, cause=cause, fix=f"{fault.fix}; then recreate this Pod")

    async def _with_broken_node(self, answer: Answer, pod: Pod) -> Answer:
        """For a Pod that waits, and that a node in trouble could have run."""
        if self._cluster and answer.reason in ("CannotFit", "Busy"):
            for node in broken_nodes.that_could_run(pod, self._cluster, is_busy=answer.reason == "Busy"):
                if fault := await self._fault_of(node.name):
                    return broken_nodes.instead_of(answer, fault)
        return answer

    async def owner_graph(self, namespace: str, kinds: Mapping[tuple[str, str], ServedKind]) -> OwnerGraph:
        graph = await read_owner_graph(self._client, namespace, kinds)
        if graph.refused:
            self.gaps["workloads"] = f"you may not list {', '.join(graph.refused)}, so they are left out"
        return graph

    async def _findings(self, raw: Json, inventory: Inventory | None = None) -> list[Finding]:
        request = Request.creating(afresh(raw), raw["metadata"]["namespace"])
        claims = [need for need in needs(request, self._policy) if need[0] != "ConfigMap"]
        facts = Facts(inventory.fleet if inventory else None, await Reader(self._client).fetch(claims))
        return review(request, self._policy, facts).findings

    async def of_pod(self, raw: Json) -> Answer:
        answer = await self._of_pod(raw)
        node = raw["spec"].get("nodeName")
        return await self._followed_to_node(answer, node) if node else answer

    async def _of_failure(self, pod: Pod, failure: Failure) -> Answer:
        raw, log = pod.raw, None
        if failure.has_run:
            log = await self._evidence.log(raw, failure.container, previous=failure.restarted)
        answer = on_node.failed(failure, log, pod, await self._findings(raw))
        if answer.reason == "Crashing" and (said := await self._evidence.sandbox_churn(raw)):
            error = SANDBOX_CHANGED
            return Answer(error.reason, error.cause, error.fix, evidence=said, link=error.link)
        return answer

    async def _of_pod(self, raw: Json) -> Answer:
        pod = assign_unread(Pod(raw, raw["metadata"]["namespace"]), self._policy)
        if is_terminating(raw):
            return on_node.terminating(raw)
        if answer := on_node.rejected(raw) or pending.gated(raw):
            return answer
        if failure := first_failure(raw, self._now):
            return await self._of_failure(pod, failure)
        if phase(raw) == "Running":
            return await self._running.judge(pod)
        if phase(raw) != "Pending":
            return on_node.running(raw)
        if raw["spec"].get("nodeName"):
            return on_node.starting(raw, await self._evidence.warnings(raw))
        inventory = await self._read_inventory()
        findings = await self._findings(raw, inventory)
        if "resourceClaims" in pod.spec and (
            answer := pending.awaits_claims(pod, await self._evidence.warnings(raw), findings)
        ):
            return answer
        if not inventory:
            return pending.from_scheduler(pod)
        return await self._with_broken_node(pending.from_cluster(pod, inventory, findings), pod)

    async def of_workload(self, head: Json, graph: OwnerGraph) -> Explanation:
        if has_succeeded(head):
            return Explanation(head, Answer("Healthy", "nothing is wrong: it has finished"))
        found = await self._first_trouble(head, graph)
        self.add_holders(found, graph)
        return found

    def add_holders(self, found: Explanation, graph: OwnerGraph) -> None:
        """Where GPUs are short, the rest of the namespace may show who has them."""
        answer, waiting = found.answer, found.pod or found.controller
        if not waiting or not answer.short_of:
            return
        fleet = (
            self._cluster.inventory.fleet
            if self._cluster
            else Fleet.from_objects([]).with_policy(self._policy)
        )
        pods = (each for each in graph.objects if is_pod(each) and not has_ended(each))
        placed = (read_holding(each, fleet) for each in pods if each["spec"].get("nodeName"))
        gpus = list(filter(fleet.gpu_vendor, answer.short_of))
        holders = answer.holders or pending.holders_of(gpus, placed)
        found.answer = replace(rollout.stuck(waiting, holders, graph, fleet) or answer, holders=holders)

    async def _first_trouble(self, head: Json, graph: OwnerGraph) -> Explanation:
        members, pods = list(graph.members(head)), graph.pods_of(head)
        short = [each for each in members if missing_pods.lacks_pods(each, graph)]
        for each in short:
            if refusal := missing_pods.refusal(
                each, await self._evidence.warnings(each), graph.dependents(each)
            ):
                return Explanation(head, missing_pods.not_created(refusal), controller=each)
        failed, active = list(filter(has_failed, members)), list(filter(is_active, pods))
        # A failed Pod that has been replaced is history.
        current = pods if short or failed or is_pod(head) else active
        troubled = [each for each in current if on_node.is_troubled(each, self._now)]
        if short or not active:
            troubled = troubled or list(filter(is_terminating, pods))
        if troubled:
            pod = min(troubled, key=lambda each: on_node.urgency(each, self._now))
            return Explanation(head, await self.of_pod(pod), pod)
        if failed:
            return Explanation(head, missing_pods.without_pods(failed[0]))
        if held := short or list(filter(missing_pods.is_suspended, members)):
            findings = await self._findings(head, await self._read_inventory())
            return Explanation(head, missing_pods.foreseen(findings) or missing_pods.without_pods(held[0]))
        reported = [each for each in active if await self._running.agent_events(each)]
        for pod in (reported or active)[:_MOST_RUNNING]:
            if (answer := await self.of_pod(pod)).reason != "NotPending":
                return Explanation(head, answer, pod)
        return Explanation(
            head, Answer("Healthy", f"nothing is wrong: it runs {counted(len(active), 'Pod')}")
        )

    def is_trouble(self, found: Explanation) -> bool:
        """Not so a workload that its owner has paused, or a Pod that has only begun to start or to end."""
        if found.pod and found.answer.reason in _PASSING and not found.answer.evidence:
            since = found.pod["metadata"].get("deletionTimestamp") or created_at(found.pod)
            return self._now - datetime.fromisoformat(since) > _PATIENCE
        return found.answer.reason not in ("Healthy", "Suspended")

    async def uses_gpus(self, head: Json, graph: OwnerGraph) -> bool:
        """Whether it asks for one, tries to, or shows that it expects one."""
        newest_pod = next(iter(graph.pods_of(head)), head)
        for raw in (head, newest_pod):
            for template in templates.find(raw, group_of(raw), raw["kind"]):
                if _mentions_gpus(template.raw, self._policy):
                    return True
        return any(each.rule == "gpu-wanted" for each in await self._findings(newest_pod))
