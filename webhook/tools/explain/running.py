"""Judges a Pod that runs: by a look inside, the agent's findings, the rules and its log."""

from dataclasses import replace

from webhook.admission.engine.request import Request
from webhook.admission.engine.review import review
from webhook.admission.rules.rule import Facts
from webhook.analysis.fit.phrases import counted, listing
from webhook.analysis.fleet.snapshot import Fleet
from webhook.analysis.inventory.agent_report import USAGE, UseState, read_report
from webhook.kube.client import ApiError, Client, ignoring
from webhook.model.gpu import names
from webhook.model.pod.finding import Finding
from webhook.model.pod.model import CONTAINER, SIDECAR, Container, Json, Pod
from webhook.model.pod.status import afresh, condition, latest_message, uid_of
from webhook.model.pod.unvalidated import mapping, text
from webhook.model.policy.settings import Policy
from webhook.tools.diagnosis.answer import Answer, first_of
from webhook.tools.diagnosis.evidence import Evidence, pod_path
from webhook.tools.diagnosis.inside import LOOK, Sight, read_sight
from webhook.tools.diagnosis.known_errors import telling_line
from webhook.tools.diagnosis.stack import Link, role_of
from webhook.tools.explain import on_node

# Each of these does show a container other cards. A capability or a hostPath only could.
_ROUTES = ("privileged", "privileged-needed", "visible-devices", "marker-mount", "device-annotation")
_TRESPASS, _TRESPASSED_ON = "GPUTrespass", "GPUTrespassedOn"
# An app that is still ready has got over these.
_PASSING_ERRORS = ("OutOfGpuMemory", "NcclError")
_NO_ROUTE = (
    "look for NVIDIA_VISIBLE_DEVICES in its image and envFrom, or label its namespace, and recreate it"
)


def _fix_for(route: Finding | None) -> str:
    return f"{route.fix}, and recreate the Pod" if route else _NO_ROUTE


def _route(findings: list[Finding], container: Container | None = None) -> Finding | None:
    own = [
        each
        for each in findings
        if not container or not each.container or each.container.name == container.name
    ]
    return first_of([each for each in own if not each.routine], *_ROUTES)


def _lasting(pod: Pod) -> list[Container]:
    return [each for each in pod.containers if each.kind in (CONTAINER, SIDECAR)]


class RunningPods:
    def __init__(self, client: Client, policy: Policy, evidence: Evidence, *, looks_inside: bool) -> None:
        self._client = client
        self._policy = policy
        self._evidence = evidence
        self._looks_inside = looks_inside
        self._nodes: dict[str, Json | None] = {}

    async def _node(self, name: str) -> Json | None:
        if name and name not in self._nodes:
            self._nodes[name] = None
            with ignoring(403):
                self._nodes[name] = await self._client.get(f"/api/v1/nodes/{name}")
        return self._nodes.get(name)

    async def agent_events(self, raw: Json) -> list[Json]:
        warnings = await self._evidence.warnings(raw)
        return [each for each in warnings if each.get("reason") in (_TRESPASS, _TRESPASSED_ON)]

    async def _by_agent(self, pod: Pod, node: Json | None, findings: list[Finding]) -> Answer | None:
        """The Node's report is current. An Event may be an hour old, but a tenant can read it."""
        events = await self.agent_events(pod.raw)
        report = read_report(text(mapping(node, "metadata", "annotations").get(USAGE)))
        uses = report.pods if report else {}
        trespassers = {uid for uid, use in uses.items() if use.state is UseState.TRESPASSING}
        said = latest_message(events, _TRESPASS)
        if uid_of(pod.raw) in trespassers or (said and not report):
            cards = listing(uses[uid_of(pod.raw)].gpus) if report else ""
            cause = f"the node agent has seen it use {cards or 'a GPU'}, which it was not granted"
            return Answer("Trespassing", cause, _fix_for(_route(findings)), evidence=said)
        if (said := latest_message(events, _TRESPASSED_ON)) and (trespassers or not report):
            fix = "ask your administrator to find that Pod with `gpu-warden top -A`"
            return Answer(
                "TrespassedOn", "the node agent has seen another Pod use its GPU", fix, evidence=said
            )
        return None

    async def _sight(self, pod: Pod, container: Container) -> Sight | None:
        try:
            output = await self._client.execute(pod_path(pod.raw), container.name, ["sh", "-c", LOOK])
        except ApiError as error:
            output = str(error)
        if not (sight := read_sight(output)):
            where = f"{container} of Pod {pod.metadata['name']}"
            self._evidence.gaps[where] = f"no shell ran in {where}: {telling_line(output)}"
        return sight

    async def _by_looking(self, pod: Pod, findings: list[Finding]) -> Answer | list[str]:
        """The trouble, or else what each container sees."""
        seen = []
        for container in _lasting(pod):
            grant = container.grant
            if grant and grant.vendor not in (names.NVIDIA, None):
                self._evidence.gaps["vendor"] = "--exec knows NVIDIA's cards only"
            elif sight := await self._sight(pod, container):
                granted = grant.count if grant else 0
                if granted is not None and len(sight.cards) > granted:
                    cause = f"{container} sees {counted(len(sight.cards), 'GPU')}, but was granted {granted}"
                    fix = _fix_for(_route(findings, container))
                    return Answer("SeesOtherGpus", cause, fix, evidence=str(sight))
                if grant and (
                    answer := on_node.gpu_error(
                        sight.output, container, pod, findings, "runs, but nvidia-smi fails in it"
                    )
                ):
                    return answer
                if grant and not sight.cards:
                    fix = 'set "runtimeClassName: nvidia" if the cluster has that class, and recreate the Pod'
                    return Answer("NoCudaDevice", f"{container} sees none of its GPUs", fix, link=Link.CARDS)
                seen.append(f"{container} sees {sight}")
        return seen

    async def _by_log(self, pod: Pod, findings: list[Finding]) -> Answer | None:
        for container in _lasting(pod):
            if container.grant and (log := await self._evidence.log(pod.raw, container.name)):
                answer = on_node.gpu_error(log, container, pod, findings, "runs, but has logged an error")
                if answer and not (answer.reason in _PASSING_ERRORS and condition(pod.raw, "Ready")):
                    return answer
        return None

    async def judge(self, pod: Pod) -> Answer:
        if role_of(pod.raw):  # it is meant to see every card
            return on_node.running(pod.raw)
        node = await self._node(pod.spec.get("nodeName") or "")
        # On its own node alone, a container that holds every card hides none.
        facts = Facts(Fleet.from_objects([node]).with_policy(self._policy) if node else None)
        findings = review(Request.creating(afresh(pod.raw), pod.namespace), self._policy, facts).findings
        seen = await self._by_looking(pod, findings) if self._looks_inside else []
        if isinstance(seen, Answer):
            return seen
        if answer := await self._by_agent(pod, node, findings):
            return answer
        for container in pod.gpu_containers if not seen else ():
            if route := _route(findings, container):
                cause = f"it runs, but is not held to its own GPUs: [{route.rule}] {container}: {route.cause}"
                return Answer("NotIsolated", cause, _fix_for(route))
        return await self._by_log(pod, findings) or replace(
            on_node.running(pod.raw), evidence="; ".join(seen)
        )
