"""Why a Pod that has a node does not run there."""

import re
from datetime import datetime

from webhook.admission.init_step.mounts import is_ours
from webhook.admission.init_step.names import STEP_PREFIX
from webhook.model.pod.finding import Finding
from webhook.model.pod.model import Container, Json, Pod
from webhook.model.pod.status import (
    condition,
    container_statuses,
    is_active,
    is_terminating,
    latest_message,
    phase,
)
from webhook.model.pod.unvalidated import mapping, text
from webhook.tools.diagnosis import known_errors
from webhook.tools.diagnosis.answer import Answer, first_of
from webhook.tools.diagnosis.containers import PULL_FAILURES, Failure, first_failure
from webhook.tools.diagnosis.stack import Link

_RECREATE = "then delete the Pod, which is never retried"
# By the words of the kubelet's device manager, or of the device plugin.
_REJECTIONS = (
    (
        r"maximum request size for shared resources is 1|invalid request for sharing GPU",
        "its node shares its GPUs, and gives a container one share at most",
        f"ask for 1, or select a node that does not share; {_RECREATE}",
    ),
    (
        r"no healthy devices present|unregistered device|previously allocated devices are no longer healthy"
        r"|enough resource: .*capacity: 0$",
        "its node had no healthy GPU for it, as happens after a reboot until the device plugin is up",
        f"check that the device plugin runs on that node; {_RECREATE}",
    ),
    (
        r"requested number of devices unavailable|didn't have enough resource",
        "its node had too few free GPUs when it arrived",
        f"if it sets nodeName, use a nodeSelector so that the scheduler waits for room; {_RECREATE}",
    ),
    (
        "",
        "its node could not allocate its devices",
        f"read the device plugin's log on that node; {_RECREATE}",
    ),
)


def rejected(pod: Json) -> Answer | None:
    """For a Pod that the kubelet failed as a whole."""
    status, node = mapping(pod, "status"), pod["spec"].get("nodeName")
    reason, message = text(status.get("reason")), text(status.get("message"))
    if phase(pod) != "Failed" or not reason:
        return None
    if reason == "UnexpectedAdmissionError" or (reason.startswith("OutOf") and "/" in reason):
        _, cause, fix = next(each for each in _REJECTIONS if re.search(each[0], message))
        cause, link = (
            cause.replace("its node", f"node {node}"),
            Link.CARDS if "device plugin" in fix else None,
        )
        known = known_errors.recognise(message, of_node=True)
        if link and known:
            cause, fix = f"{cause}: {known[0].cause_in(known[1])}", f"{known[0].fix}; {_RECREATE}"
        return Answer("UnexpectedAdmissionError", cause, fix, evidence=message, link=link)
    cause = f"node {node} ended it ({reason})"
    return Answer("Ended", cause, "cure what the message names, and create the Pod again", evidence=message)


def _init_step(failure: Failure, said: str) -> Answer:
    subject = f'gpu-warden\'s init step "{failure.container}"'
    if failure.waiting.get("reason") in PULL_FAILURES:
        is_step = failure.container.startswith(STEP_PREFIX)
        fix = "ask your administrator to set initStep.image or initStep.imagePullSecrets in the policy"
        fix = fix if is_step else "it runs the app's own image; check that image's name and imagePullSecrets"
        return Answer("InitStepFailed", f"the image of {subject} cannot be pulled", fix, evidence=said)
    # The step's own errors read "cause; fix".
    cause, _, fix = said.removeprefix("gpu-warden: ").partition("; ")
    if not fix:
        fix = "it copies the files that gpu-warden.io/config-files lists; check those paths, and its log"
    return Answer("InitStepFailed", f"{subject} failed: {cause or 'it left no message'}", fix)


def _why_no_device(container: Container) -> tuple[str, str] | None:
    if not container.grant:
        return "it asks for none", 'add "nvidia.com/gpu: 1" under its resources.limits'
    for at in container.positions("CUDA_VISIBLE_DEVICES")[-1:]:
        value, count = text(container.env[at].get("value")), container.grant.count
        first = value.partition(",")[0].strip()
        beyond = count is not None and first.isdecimal() and int(first[:9]) >= count
        if beyond or (first in ("", "-1") and "valueFrom" not in container.env[at]):
            return f'CUDA_VISIBLE_DEVICES is "{value}", which names none of its own', "delete that variable"
    return None


def _is_ray_task(output: str, pod: Pod) -> bool:
    return "ray.io/node-type" in mapping(pod.raw, "metadata", "labels") or "ray::" in output


def gpu_error(
    output: str, container: Container, pod: Pod, findings: list[Finding], verb: str = "crashed"
) -> Answer | None:
    """The known error in what a container has printed."""
    if not (known := known_errors.recognise(output)):
        return None
    error, line = known
    reason, cause, fix, link = error.reason, error.cause_in(line), error.fix, error.link
    own = [each for each in findings if each.container and each.container.name == container.name]
    # CUDA also calls a driver too old where it finds none at all.
    blind = reason in (known_errors.NO_DEVICE, "NoNvml") or "version is insufficient" in line
    if blind and (why := _why_no_device(container)):
        reason, cause, fix = known_errors.NO_DEVICE, f"it found no GPU, as {why[0]}", why[1]
        link = None
    elif re.search(known_errors.HIDDEN, line) and _is_ray_task(output, pod):
        reason, cause, fix = known_errors.RAY.reason, known_errors.RAY.cause, known_errors.RAY.fix
    elif finding := first_of(own, *error.rules):
        cause, fix, link = f"{cause}: {finding.cause}", finding.fix, None
    elif reason == known_errors.NO_DEVICE and not pod.spec.get("runtimeClassName"):
        fix = f'set "runtimeClassName: nvidia" if the cluster has that class; otherwise {fix}'
    return Answer(reason, f"{container} {verb}: {cause}", fix, evidence=line, link=link)


def failed(failure: Failure, log: str | None, pod: Pod, findings: list[Finding]) -> Answer:
    """`log` is the tail of the failed run's log, or None if it could not be read."""
    container = next(each for each in pod.containers if each.name == failure.container)
    message = text((failure.ended or failure.waiting).get("message"))
    said = known_errors.excerpt((message.strip() or log or "").strip().rpartition("\n")[2])
    if is_ours(container):
        return _init_step(failure, said)
    if failure.waiting.get("reason") in PULL_FAILURES:
        cause = f"the image of {container} cannot be pulled"
        return Answer("ImagePull", cause, "check its name and tag, and imagePullSecrets", evidence=said)
    if failure.ended.get("reason") == "OOMKilled":
        cause = f"{container} was killed for using too much main memory, not GPU memory"
        return Answer("OutOfMemory", cause, "raise resources.limits.memory, which also covers /dev/shm")
    verb = "crashed" if failure.has_run else "cannot start"
    if answer := gpu_error(f"{log or ''}\n{message}", container, pod, findings, verb):
        return answer
    if not failure.has_run:
        return Answer(
            "CannotStart", f"{container} cannot start", "cure what the message names", evidence=said
        )
    if not (code := failure.ended.get("exitCode")):
        cause = f"{container} ends with no error, and so is restarted again and again"
        return Answer("Crashing", cause, "give it a command that keeps running, or run it as a Job")
    seen = "its log could not be read" if log is None else "its log shows no known GPU error"
    command = f"kubectl logs -n {pod.namespace} {pod.metadata['name']} -c {container.name}"
    fix = f"read `{command}{' --previous' * failure.restarted}`"
    return Answer("Crashing", f"{container} ended with status {code}, and {seen}", fix, evidence=said)


def starting(pod: Json, warnings: list[Json]) -> Answer:
    """For a Pending Pod that has a node, and no failed container."""
    sandbox = latest_message(warnings, "FailedCreatePodSandBox")
    known = known_errors.recognise(sandbox, of_node=True)
    if known and not condition(pod, "PodReadyToStartContainers"):
        error, line = known
        cause = f"it cannot start on node {pod['spec']['nodeName']}: {error.cause_in(line)}"
        is_others = error.reason == "MissingHandler" and "nvidia" not in line
        fix = "have it installed there" if is_others else error.fix
        return Answer(error.reason, cause, fix, evidence=line, link=None if is_others else error.link)
    waiting = [
        f'container "{each["name"]}": {state.get("reason", "waiting")} {state.get("message", "")}'.strip()
        for each in container_statuses(pod)
        if (state := mapping(each, "state", "waiting"))
    ]
    progress = "; ".join(waiting) or "no word from the kubelet yet"
    where = f"-n {pod['metadata']['namespace']} {pod['metadata']['name']}"
    evidence = latest_message(
        warnings, "FailedCreatePodSandBox", "FailedMount", "FailedPrepareDynamicResources"
    )
    return Answer(
        "Starting",
        f"it has node {pod['spec']['nodeName']}, and is starting there ({progress})",
        f"see the events in `kubectl describe pod {where}`",
        evidence=known_errors.excerpt(evidence),
    )


def is_troubled(pod: Json, now: datetime) -> bool:
    if is_terminating(pod) or phase(pod) == "Succeeded":
        return False
    return bool(phase(pod) != "Running" or condition(pod, "Ready", "False") or first_failure(pod, now))


def urgency(pod: Json, now: datetime) -> tuple[bool, bool, bool]:
    """Sorts a failure first, then a wait for a node, and last a Pod that is only slow."""
    return (
        not (first_failure(pod, now) or rejected(pod)),
        not is_active(pod),
        bool(pod["spec"].get("nodeName")),
    )


def terminating(pod: Json) -> Answer:
    cause = f"it is being deleted, and holds its GPUs until node {pod['spec'].get('nodeName')} has ended it"
    return Answer("Terminating", cause, "wait; if that node is gone for good, delete the Pod with --force")


def running(pod: Json) -> Answer:
    where = f"node {pod['spec'].get('nodeName')}"
    if phase(pod) == "Running" and condition(pod, "Ready", "False"):
        cause = f"it runs on {where}, but is not ready"
        return Answer("NotReady", cause, "read its log; a model may still be loading")
    states = {"Running": "runs on", "Succeeded": "has finished on"}
    return Answer("NotPending", f"it {states.get(phase(pod), 'is no longer running on')} {where}")
