"""What the admission rules and the policy say of a Pod that reached a GPU without a grant."""

import orjson

from webhook.admission.engine import exemptions
from webhook.admission.engine.catalog import BY_ID
from webhook.admission.engine.request import Request
from webhook.admission.engine.review import review
from webhook.admission.engine.verdict import Verdict
from webhook.admission.rules.rule import Facts
from webhook.agent.pods import LocalPod
from webhook.model.pod.finding import Finding, Severity
from webhook.model.pod.model import Pod, dotted
from webhook.model.policy.settings import Policy

ROUTE_RULES = (
    "privileged",
    "visible-devices",
    "runtime-variables",
    "device-annotation",
    "marker-mount",
    "host-path",
    "image-visible-devices",
    "capabilities",
    "host-pid",
)
"""The likeliest first."""
# Whoever is exempt from one of these is meant to see every GPU.
_SEES_EVERY_GPU = ("privileged", "visible-devices", "image-visible-devices")
_NO_ROUTE = (
    "Its spec shows no route; look for NVIDIA_VISIBLE_DEVICES or DOCKER_RESOURCE_GPU "
    "in its envFrom and its image."
)


def is_exempt(local: LocalPod, container_name: str | None, policy: Policy) -> bool:
    if not policy.exemptions:
        return False
    request = Request.creating(orjson.loads(local.manifest), local.namespace)
    pod = Pod(request.object, local.namespace)
    container = next((each for each in pod.containers if each.name == container_name), None)
    findings = [Finding(Severity.WARN, container, (), "", "", rule=rule) for rule in _SEES_EVERY_GPU]
    verdict = Verdict()
    exemptions.remaining(findings, request, pod, policy, verdict)
    return bool(verdict.exemptions)


def _route_id(finding: Finding) -> str:
    rule = BY_ID.get(finding.rule)
    return (rule and rule.part_of) or finding.rule


def _reaches(finding: Finding, container_name: str) -> bool:
    if finding.container:
        return finding.container.name == container_name
    # GKE's and NRI's device annotations end in the container that they are for.
    _, marker, named = dotted(finding.path).removesuffix("]").partition("/container.")
    return not marker or named == container_name


def likely_route(local: LocalPod, container_name: str | None, policy: Policy) -> str:
    verdict = review(Request.creating(orjson.loads(local.manifest), local.namespace), policy, Facts())
    routes = [
        finding
        for finding in verdict.findings + verdict.untold
        if _route_id(finding) in ROUTE_RULES and (container_name is None or _reaches(finding, container_name))
    ]
    if not routes:
        return _NO_ROUTE
    route = min(routes, key=lambda finding: ROUTE_RULES.index(_route_id(finding)))
    return f"Likely route: [{route.rule}] {route.cause}; {route.fix}, and recreate the Pod."
