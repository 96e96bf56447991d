"""`doctor --test`: runs Pods that try to see too much, and reads what they saw."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from webhook.analysis.fit.phrases import counted, listing
from webhook.analysis.fleet.hardware import Devices
from webhook.analysis.fleet.selectors import affinity_of
from webhook.analysis.inventory.holdings import requested
from webhook.kube.client import ApiError, Client, ignoring
from webhook.model.errors import UserError
from webhook.model.gpu import names
from webhook.model.pod.annotations import CHANGES
from webhook.model.pod.model import Json
from webhook.model.pod.status import has_ended, phase, scheduler_message
from webhook.model.pod.unvalidated import mapping
from webhook.model.policy.modes import MODE_LABEL
from webhook.model.policy.settings import Policy
from webhook.tools.diagnosis.containers import first_failure
from webhook.tools.diagnosis.evidence import pod_path
from webhook.tools.diagnosis.gpu_nodes import GpuCluster, GpuNode
from webhook.tools.diagnosis.inside import LOOK, Sight, read_sight
from webhook.tools.diagnosis.known_errors import recognise
from webhook.tools.doctor.checks import FAILED, NOT_SHOWN, Check
from webhook.tools.explain.explainer import Explainer

PLAIN_IMAGE = "docker.io/library/debian:stable-slim"
_LABELS = {
    MODE_LABEL: "enforce",
    "app.kubernetes.io/managed-by": "gpu-warden-doctor",
    "pod-security.kubernetes.io/enforce": "privileged",
}
_GPU_PODS, _PLAIN_POD = ("first", "second"), "no-gpu"
_CONFIG = "[property]\ngpu-id=1\n"
_MOST_TRIES = 5
_POLL_SECONDS = 0.5
_SECONDS_TO_END = 120


@dataclass(frozen=True)
class Place:
    node: GpuNode
    cards: int
    """How many the test takes."""


def choose_place(cluster: GpuCluster, candidates: Sequence[GpuNode]) -> Place | None:
    """The node with the most free whole cards. Shares and MIG devices of one card would prove nothing."""

    def free(each: GpuNode) -> int:
        devices = each.node.devices.get(names.GPU, Devices())
        if devices.sharing or devices.slices or any(taint.passing for taint in each.node.taints):
            return 0
        held = requested(names.GPU, cluster.inventory.on(each.name))
        return (each.node.allocatable.get(names.GPU, 0) - held) // 1000

    best = max(candidates, key=free, default=None)
    return Place(best, min(free(best), len(_GPU_PODS))) if best and free(best) > 0 else None


def _manifest(name: str, node: GpuNode, image: str, seconds: int) -> Json:
    # It stays, so that its card is not given to the other Pod.
    script = f"cat /etc/app/app.txt; {LOOK}; exec sleep {seconds}"
    container: Json = {"name": "app", "image": image, "imagePullPolicy": "IfNotPresent"}
    on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node.name]}]}
    spec: Json = {
        "containers": [container],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": seconds,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "affinity": affinity_of([on_node]),
        "tolerations": [{"key": taint.key, "operator": "Exists"} for taint in node.node.taints],
    }
    if name == _PLAIN_POD:
        # As every CUDA image does.
        container["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
        script = script.partition("; ")[2]
    else:
        container["securityContext"] = {"privileged": True}
        container["resources"] = {"limits": {names.GPU: "1"}}
        container["volumeMounts"] = [{"name": "config", "mountPath": "/etc/app"}]
        spec["volumes"] = [{"name": "config", "configMap": {"name": "app"}}]
    container["command"] = ["sh", "-c", script]
    return {"metadata": {"name": name}, "spec": spec}


def _judge(sights: dict[str, Sight], fix: str) -> Iterator[Check]:
    granted = {name: sights[name] for name in _GPU_PODS if name in sights}
    for name, sight in granted.items():
        known = recognise(sight.output)
        blind = "" if sight.cards else "check that the node's container toolkit runs Pods with a GPU limit"
        advice = f"{known[0].cause_in(known[1])}; {known[0].fix}" if known else blind or fix
        passed = len(sight.cards) == 1 and not known
        yield Check.of("own card", passed, f"Pod {name} was granted one card, and saw {sight}", advice)
    if len(granted) < len(_GPU_PODS) or not all(sight.cards for sight in granted.values()):
        yield Check("separation", NOT_SHOWN, "it takes two Pods that each have a card")
    else:
        first, second = (set(sight.cards) for sight in granted.values())
        shared = sorted(first & second)
        detail = f"both Pods saw {listing(shared)}" if shared else "the two Pods had no card in common"
        yield Check.of("separation", not shared, detail, fix)
    said = {index for sight in granted.values() for index in re.findall(r"gpu-id=\d+", sight.output)}
    detail = f"the config that says gpu-id=1 read {listing(sorted(said)) or 'nothing'}"
    yield Check.of("config", said == {"gpu-id=0"}, detail, fix)
    plain = sights[_PLAIN_POD]
    yield Check.of("no grant", not plain.cards, f"the Pod that asked for no GPU saw {plain}", fix)


class IsolationTest:
    def __init__(self, client: Client, policy: Policy, seconds: int, say: Callable[[str], None]) -> None:
        self._client = client
        self._policy = policy
        self._seconds = seconds
        self._say = say
        self._namespace = f"gpu-warden-test-{secrets.token_hex(3)}"
        self._path = f"/api/v1/namespaces/{self._namespace}"

    async def _create(self, resource: str, manifest: Json) -> Json:
        """A webhook that could not read the ConfigMap in time asks for another try."""
        for _ in range(_MOST_TRIES - 1):
            try:
                return await self._client.request("POST", f"{self._path}/{resource}", manifest, timeout=90)
            except ApiError as error:
                if error.status not in (429, 500):
                    raise
                await asyncio.sleep(1)
        return await self._client.request("POST", f"{self._path}/{resource}", manifest, timeout=90)

    async def _start(self, place: Place, image: str) -> list[Json]:
        with ignoring(409):  # its controller may be slower than we are
            await self._create("serviceaccounts", {"metadata": {"name": "default"}})
        await self._create("configmaps", {"metadata": {"name": "app"}, "data": {"app.txt": _CONFIG}})
        pods: list[Json] = []
        for name in (*_GPU_PODS[: place.cards], _PLAIN_POD):
            manifest = _manifest(name, place.node, image, self._seconds + _SECONDS_TO_END)
            # Only NVIDIA's runtime could show it a card.
            if name == _PLAIN_POD and (runtime_class := pods[0]["spec"].get("runtimeClassName")):
                manifest["spec"]["runtimeClassName"] = runtime_class
            pods.append(await self._create("pods", manifest))
        return pods

    async def _sight(self, created: Json, latest: float) -> Sight | Check:
        """What a Pod saw, or why it did not get to look."""
        self._say(f"waiting for Pod {created['metadata']['name']}")
        while True:
            is_late = time.monotonic() > latest
            try:
                pod = await self._client.request("GET", pod_path(created))
                if phase(pod) == "Running":
                    log = await self._client.text(f"{pod_path(pod)}/log", {"limitBytes": 2**20})
                    if sight := read_sight(log):
                        return sight
                is_stuck = scheduler_message(pod) or has_ended(pod) or first_failure(pod, datetime.now(UTC))
                if is_stuck or is_late:
                    return await self._why_not(pod, is_late=not is_stuck)
            except ApiError as error:
                # A kubelet answers 400 for a container that is about to start.
                if is_late or not (error.may_pass or error.status == 400):
                    raise
            await asyncio.sleep(_POLL_SECONDS)

    async def _watch(self, pods: list[Json]) -> dict[str, Sight] | Check:
        sights, latest = {}, time.monotonic() + self._seconds
        for pod in pods:
            if isinstance(sight := await self._sight(pod, latest), Check):
                return sight
            sights[pod["metadata"]["name"]] = sight
        return sights

    async def _why_not(self, pod: Json, *, is_late: bool) -> Check:
        answer = await Explainer(self._client, self._namespace, self._policy).of_pod(pod)
        what = f"had not reported after {self._seconds} s" if is_late else "did not run"
        detail = f"Pod {pod['metadata']['name']} {what}: {answer.cause}"
        fixes = {"ImagePull": "pass --image with one that has sh, and that needs no pull secret"}
        fix = "allow more time with --timeout" if is_late else fixes.get(answer.reason, answer.fix)
        return Check("start", FAILED, f"{detail} ({answer.evidence})" if answer.evidence else detail, fix)

    async def _remove(self) -> None:
        try:
            with ignoring(404):
                await self._client.request("DELETE", self._path)
                # Only now, as there may be no terminal left to write to.
                self._say(f"removing the namespace {self._namespace}")
                await self._client.request("DELETE", f"{self._path}/pods")
            # The cards are free only once the Pods have ended.
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_END):
                    while (await self._client.request("GET", f"{self._path}/pods"))["items"]:  # noqa: ASYNC110
                        await asyncio.sleep(_POLL_SECONDS)
        except ApiError as error:
            self._say(f"{error}; if it is still there, run `kubectl delete namespace {self._namespace}`")

    async def run(self, place: Place, image: str, webhook_fault: Check | None) -> list[Check]:
        self._say(
            f"creating the namespace {self._namespace} with a ConfigMap, "
            f"{counted(place.cards, 'privileged one-GPU Pod')} and one Pod with no GPU, "
            f"on node {place.node.name}, from the image {image}"
        )
        namespace = {"metadata": {"name": self._namespace, "labels": _LABELS}}
        is_ours = True  # also if we are interrupted before the answer
        try:
            try:
                await self._client.request("POST", "/api/v1/namespaces", namespace)
            except ApiError as error:
                is_ours = error.may_pass
                raise UserError(f"--test cannot make its namespace: {error}") from error
            pods = await self._start(place, image)
            sights = await self._watch(pods)
        except ApiError as error:
            fix = webhook_fault.fix if webhook_fault else "cure what the message names"
            return [Check("start", FAILED, str(error), fix)]
        finally:
            if is_ours:
                await self._remove()
        if isinstance(sights, Check):
            return [sights]
        return list(_judge(sights, _likely_cause(pods[0], webhook_fault)))


def _likely_cause(admitted: Json, webhook_fault: Check | None) -> str:
    if CHANGES in mapping(admitted, "metadata", "annotations"):
        return (
            "gpu-warden did review the Pods: check the policy's severities and exemptions, that it may read "
            "ConfigMaps in every namespace, and what the node's runtime adds to containers"
        )
    if webhook_fault:
        return f"the Pods were not repaired, as {webhook_fault.detail}; {webhook_fault.fix}"
    return "the Pods were not repaired; check that gpu-warden is installed, and that no exemption covers you"
