"""The first broken link on a node that is in trouble."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from enum import IntEnum
from typing import NamedTuple

from webhook.analysis.fit.phrases import listing
from webhook.analysis.inventory.cluster import Inventory
from webhook.model.pod.model import Json
from webhook.model.pod.status import condition, container_statuses, seen_at
from webhook.model.pod.unvalidated import mapping, text
from webhook.tools.diagnosis.answer import Answer
from webhook.tools.diagnosis.containers import PULL_FAILURES, first_failure
from webhook.tools.diagnosis.evidence import Evidence
from webhook.tools.diagnosis.gpu_nodes import PLUGIN_LABEL, UPGRADE_LABEL, GpuNode, StackPod
from webhook.tools.diagnosis.known_errors import excerpt, recognise, telling_line
from webhook.tools.diagnosis.stack import VALIDATIONS, Link


class _Weight(IntEnum):
    """Among the signs of one link, the lowest says most."""

    OWN_KNOWN_ERROR = 0
    OWN_POD_FAILS = 1
    KNOWN_ERROR = 2
    OTHER_POD_FAILS = 3
    NODE_STATE = 4
    POD_WAITS = 5


class _Sign(NamedTuple):
    link: Link
    weight: _Weight
    answer: Answer


class _State(NamedTuple):
    """What a stack Pod does, and what it or the kubelet has said of that."""

    doing: str
    container: str
    said: str | None
    """None if its log could not be read."""
    previous: bool = False
    waits: bool = False


def _named(pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _log_command(pod: Json, state: _State) -> str:
    where = f"-n {pod['metadata']['namespace']} {pod['metadata']['name']}"
    if not state.container:
        return f"`kubectl describe pod {where}`"
    return f"`kubectl logs {where} -c {state.container}{' --previous' * state.previous}`"


class _Examination:
    def __init__(self, subject: GpuNode, inventory: Inventory, evidence: Evidence) -> None:
        self._subject, self._name, self._labels = subject, subject.name, subject.node.labels
        self._inventory = inventory
        self._evidence = evidence
        self._paused = self._labels.get(PLUGIN_LABEL, "").startswith("paused-for-")

    async def _state(self, pod: Json) -> _State:
        if failure := first_failure(pod, datetime.now(UTC)):
            said: str | None = text((failure.ended or failure.waiting).get("message"))
            if failure.waiting.get("reason") in PULL_FAILURES:
                return _State("cannot pull its image", "", said)
            if failure.ended.get("reason") == "OOMKilled":
                return _State("was killed for using more memory than its limit", "", "")
            if not failure.has_run:
                return _State("cannot start", "", said)
            if not recognise(said or "", of_node=True):
                log = await self._evidence.log(pod, failure.container, previous=failure.restarted)
                said = f"{log or ''}\n{said}" if said else log
            if not recognise(said or "", of_node=True):
                said = await self._evidence.sandbox_churn(pod) or said
            return _State("crashes", failure.container, said, previous=failure.restarted)
        running = [each for each in container_statuses(pod) if "running" in mapping(each, "state")]
        if not running:
            latest = max(await self._evidence.warnings(pod), key=seen_at, default={})
            return _State("has not started", "", text(latest.get("message")), waits=not latest)
        # Sidecars that watch a config or export metrics have nothing to tell.
        main = min(running, key=lambda each: (each["ready"], each["name"].endswith(("manager", "monitor"))))
        log = await self._evidence.log(pod, main["name"])
        if condition(pod, "Ready"):
            return _State("runs", main["name"], log)
        waits = main["name"] in VALIDATIONS
        return _State(
            f'waits in "{main["name"]}"' if waits else "is not ready", main["name"], log, waits=waits
        )

    def _known(self, pod: Json, subject: str, said: str | None) -> Answer | None:
        if not (known := recognise(said or "", of_node=True)):
            return None
        error, line = known
        users = [f"{each.namespace}/{each.name}" for each in self._inventory.on(self._name) if each.portions]
        fix = error.fix.replace("the Pods that use its GPUs", f"Pod {listing(users)}") if users else error.fix
        cause = f"{subject}: {error.cause_in(line)}"
        return Answer(error.reason, cause, fix, evidence=line, link=error.link, stack_pod=_named(pod))

    def _unknown(self, pod: Json, subject: str, state: _State, link: Link) -> Answer:
        fix = f"read {_log_command(pod, state)}"
        if state.said is None:
            subject, fix = f"{subject}, and its log could not be read", f"ask your administrator to {fix}"
        elif state.waits and link is Link.DRIVER:
            subject += ", so no working driver has been found there"
            fix = (
                f"check that `nvidia-smi` works on the node, or have the GPU Operator install a driver; {fix}"
            )
        line = telling_line(state.said or "")
        return Answer("StackPodFailing", subject, fix, evidence=line, link=link, stack_pod=_named(pod))

    async def _of_unready(self, each: StackPod) -> _Sign | None:
        role, pod = each
        state = await self._state(pod)
        subject = f"the {role.title} Pod {_named(pod)} on node {self._name} {state.doing}"
        link = VALIDATIONS.get(state.container, role.link)
        is_own = link is role.link and role.title != "validator"
        if answer := self._known(pod, subject, state.said):
            link = min(link, answer.link or link)
            is_own = is_own and link is role.link
            return _Sign(link, _Weight.OWN_KNOWN_ERROR if is_own else _Weight.KNOWN_ERROR, answer)
        if state.doing == "runs" or (state.waits and self._paused):
            return None
        answer = self._unknown(pod, subject, state, link)
        if state.waits:
            # Only the wait for a driver says which link is missing. The others end with any validation.
            return _Sign(link if is_own or link is Link.DRIVER else Link.CARDS, _Weight.POD_WAITS, answer)
        return _Sign(link, _Weight.OWN_POD_FAILS if is_own else _Weight.OTHER_POD_FAILS, answer)

    async def _with_log_of(self, link: Link, answer: Answer) -> _Sign:
        """A state of the node, with what the Pod in charge of it has to say."""
        for role, pod in self._subject.stack:
            if role.link is link and condition(pod, "Ready"):
                state = await self._state(pod)
                subject = f"{answer.cause}; its {role.title} Pod {_named(pod)} {state.doing}"
                if known := self._known(pod, f"{subject}, and reports", state.said):
                    return _Sign(min(link, known.link or link), _Weight.KNOWN_ERROR, known)
                unknown = self._unknown(pod, subject, state, link)
                fix = f"{unknown.fix}; {answer.fix}"
                answer = replace(unknown, reason=answer.reason, fix=fix, link=answer.link)
        return _Sign(answer.link or link, _Weight.NODE_STATE, answer)

    def _mig_change(self) -> Answer:
        state, layout = self._subject.mig_change, self._labels.get("nvidia.com/mig.config", "a new layout")
        cause = f"the MIG reconfiguration of node {self._name} to {layout} "
        cause += "has failed" if state == "failed" else f"is {state}"
        cause += ", and has left the device plugin paused" * self._paused
        fix = (
            "if it lasts, end the node's GPU Pods, check the layout's name, and restart the MIG manager's Pod"
        )
        return Answer("MigChange", cause, fix, link=Link.MIG_MANAGER)

    def _lack(self) -> Answer:
        subject = self._subject
        capacity = mapping(subject.raw, "status", "capacity")
        lost = listing(
            f"{count} of its {len(subject.node.cards or ()) or capacity.get(resource)} {resource}"
            for resource, count in subject.unhealthy.items()
        )
        if subject.offers:
            fix = "check the cards with `nvidia-smi` and `dmesg` on the node, then restart the device plugin"
            return Answer("UnhealthyGpu", f"node {self._name} counts {lost} unhealthy", fix, link=Link.CARDS)
        cause = f"node {self._name} offers no GPU" + (f", with {lost} unhealthy" if lost else "")
        if subject.plugins:
            fix = "check that the driver shows the cards on the node, then restart the device plugin"
            return Answer("NoGpuOffered", cause, fix, link=Link.DEVICE_PLUGIN)
        if not self._inventory.has_every_pod:
            fix = f"ask your administrator to run `gpu-warden doctor {self._name}`"
            return Answer("NoGpuOffered", f"{cause}, and you may not list its Pods", fix, link=Link.CARDS)
        fix = (
            "start or install the device plugin, and check that its DaemonSet selects and tolerates this node"
        )
        stopped = "its device plugin has stopped or was never started, as no Pod of one is there"
        return Answer("NoDevicePlugin", f"{cause}: {stopped}", fix, link=Link.DEVICE_PLUGIN)

    def _node_states(self) -> Iterator[_Sign]:
        subject, upgrade = self._subject, self._labels.get(UPGRADE_LABEL, "")
        if upgrade == "upgrade-failed" or self._labels.get(PLUGIN_LABEL) == "paused-for-driver-upgrade":
            state = "has failed" if upgrade == "upgrade-failed" else "has paused its device plugin"
            cause = f"a driver upgrade on node {self._name} {state}"
            fix = "if it lasts, read the logs of the node's driver Pod and of the GPU Operator"
            yield _Sign(
                Link.DRIVER, _Weight.NODE_STATE, Answer("DriverUpgrade", cause, fix, link=Link.DRIVER)
            )
        if subject.witness:
            pod, said = subject.witness
            if answer := self._known(pod, f"Pod {_named(pod)} cannot start on node {self._name}", said):
                yield _Sign(answer.link or Link.CARDS, _Weight.KNOWN_ERROR, answer)
        if alarm := subject.alarm:
            cause = f"node {self._name} has the condition {alarm['type']}={alarm['status']}"
            fix, said = "have the card checked, or replace the node", excerpt(text(alarm.get("message")))
            answer = Answer("UnhealthyGpu", cause, fix, evidence=said, link=Link.CARDS)
            yield _Sign(Link.CARDS, _Weight.KNOWN_ERROR, answer)

    async def first_broken_link(self) -> Answer | None:
        subject = self._subject
        if down := subject.not_ready:
            cause, fix = f"node {self._name} is not ready", "check the machine, its kubelet and its runtime"
            return Answer(
                "NodeNotReady", cause, fix, evidence=excerpt(text(down.get("message"))), link=Link.NODE
            )
        signs = list(self._node_states())
        now = datetime.now(UTC)
        for each in subject.stack:
            # After a reboot every Pod has restarted, which matters only if cards are missing.
            is_shaky = subject.lacks_cards and first_failure(each.raw, now)
            if (is_shaky or not condition(each.raw, "Ready")) and (sign := await self._of_unready(each)):
                signs.append(sign)
        if subject.mig_change:
            signs.append(await self._with_log_of(Link.MIG_MANAGER, self._mig_change()))
        if subject.lacks_cards and not self._paused_or_plugin_down(signs):
            signs.append(await self._with_log_of(Link.DEVICE_PLUGIN, self._lack()))
        return min(signs, key=lambda sign: (sign.link, sign.weight)).answer if signs else None

    def _paused_or_plugin_down(self, signs: list[_Sign]) -> bool:
        """Missing cards are then only an effect."""
        plugin_down = not all(condition(each.raw, "Ready") for each in self._subject.plugins)
        return bool(signs) and (self._paused or plugin_down)


async def diagnose(subject: GpuNode, inventory: Inventory, evidence: Evidence) -> Answer | None:
    """None for a sound node, whose logs are not read."""
    if not subject.is_troubled:
        return None
    answer = await _Examination(subject, inventory, evidence).first_broken_link()
    return answer and replace(answer, node=subject.name)
